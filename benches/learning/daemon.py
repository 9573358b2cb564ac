"""A daemon on topics of its own, which learns from the events that it is given."""

import json
import re
import subprocess
import tempfile
import time
from collections.abc import Iterable, Iterator, Sequence
from contextlib import contextmanager
from pathlib import Path

QUIET_SECONDS = 2


class Daemon:
    def __init__(self, askroute: Path, brokers: str, folder: Path) -> None:
        self.askroute, self.brokers, self.log = askroute, brokers, folder / "log"
        self.prefix = f"learning-{time.time_ns()}"
        self.cluster = ["--brokers", brokers, "--set", f"topics.prefix={self.prefix}"]

    def learn(self, events: Iterable[str], model: Path) -> str:
        """Exports the model once it has stopped changing, and gives every reason that the guard has logged."""
        before, version = self.version(), 0
        keyed = "".join(f"{json.loads(event)['question_id']}\t{event}" for event in events)
        kcat = ["kcat", "-P", "-b", self.brokers, "-t", f"{self.prefix}.questions", "-K", "\t"]
        subprocess.run([*kcat, "-X", "partitioner=murmur2_random"], input=keyed, text=True, check=True)
        while (latest := self.version()) == before or latest != version:
            version = latest
            time.sleep(QUIET_SECONDS)
        self.model("export", "--output", model)
        return guard_reasons(self.log.read_text())

    def version(self) -> int:
        return int(json.loads(self.model("show"))["version"])

    def model(self, *arguments: str | Path) -> bytes:
        return subprocess.check_output([self.askroute, "model", *arguments, *self.cluster])


def guard_reasons(log: str) -> str:
    return ", ".join(sorted(set(re.findall(r'reason"?[=:]"?(\w+)', log))))


@contextmanager
def running(askroute: Path, brokers: str, start: Path, settings: Sequence[str]) -> Iterator[Daemon]:
    with tempfile.TemporaryDirectory() as folder:
        daemon = Daemon(askroute, brokers, Path(folder))
        own = ["--set", f"model.path={start}", "--listen", "127.0.0.1:0", "--state-dir", f"{folder}/state"]
        command = [str(askroute), "run", "--set=encoder.review=false", *daemon.cluster, *own, *settings]
        with daemon.log.open("w") as log, subprocess.Popen(command, stderr=log) as child:
            try:
                while "read the cluster's model" not in daemon.log.read_text():
                    if child.poll() is not None:
                        raise SystemExit(daemon.log.read_text())
                    time.sleep(0.1)
                yield daemon
            finally:
                child.terminate()
