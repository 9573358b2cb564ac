"""A daemon on topics of its own, which learns from the events that it is given."""

import json
import re
import subprocess
import time
from collections.abc import Iterable, Iterator, Sequence
from contextlib import contextmanager
from pathlib import Path

from benches.harness import jobs
from benches.harness.bench import Bench
from benches.harness.broker import Broker

QUIET_SECONDS = 2


class Daemon:
    def __init__(self, instance: jobs.Instance) -> None:
        self.instance, self.topics = instance, instance.topics

    def learn(self, events: Iterable[str], model: Path) -> str:
        """Exports the model once it has stopped changing, and gives every reason that the guard has logged."""
        before, version = self.version(), 0
        self.instance.drain(f"{json.loads(event)['question_id']}\t{event}".encode() for event in events)
        while (latest := self.version()) == before or latest != version:
            version = latest
            time.sleep(QUIET_SECONDS)
        self.model("export", "--output", model)
        return guard_reasons(self.instance.log.read_text())

    def version(self) -> int:
        return int(json.loads(self.model("show"))["version"])

    def model(self, *arguments: str | Path) -> bytes:
        return subprocess.check_output(
            [self.topics.bench.programs["askroute"], "model", *arguments, *self.topics.options()]
        )


def guard_reasons(log: str) -> str:
    return ", ".join(sorted(set(re.findall(r'reason"?[=:]"?(\w+)', log))))


@contextmanager
def running(bench: Bench, broker: Broker, start: Path, settings: Sequence[str]) -> Iterator[Daemon]:
    job = jobs.askroute(settings=[jobs.FAST, f"--set=model.path={start}", *settings])
    with jobs.on_new_topics(bench, broker, job) as instance:
        instance.wait_until_ready()
        yield Daemon(instance)
