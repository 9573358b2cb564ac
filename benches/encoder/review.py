"""Sends labelled questions through the daemon on a real broker, with review off and on.

pip install confluent-kafka scikit-learn
python benches/encoder/review.py THREADS.jsonl...
"""

import argparse
import json
import os
import statistics
import subprocess
import tempfile
import time
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import Any

from confluent_kafka import Consumer, Producer
from sklearn.metrics import f1_score

ROOT = Path(__file__).parents[2]
QUESTION_FIELDS = ("title", "body", "body_format", "category", "tags")
WARM_UP_QUESTIONS = 100
QUIET_SECONDS = 3
PATIENCE_SECONDS = 60

Json = dict[str, Any]


@contextmanager
def broker(folder: Path) -> Iterator[str]:
    env = {"KAFKA_PORT": "19592", **os.environ, "KAFKA_DIR": str(folder / "broker"), "KAFKA_OWNER": str(os.getpid())}
    try:
        yield subprocess.check_output([ROOT / "scripts/kafka", "start"], env=env, text=True).split()[-1]
    finally:
        subprocess.run([ROOT / "scripts/kafka", "stop"], env=env, check=True)


@contextmanager
def daemon(askroute: Path, address: str, state: Path, review: bool, *settings: str) -> Iterator[None]:
    """The state folder's name is the topic prefix."""
    command = [str(askroute), "run", "--brokers", address, "--listen", "127.0.0.1:0", "--state-dir", str(state)]
    command += ["--set", f"topics.prefix={state.name}", "--set", f"encoder.review={str(review).lower()}"]
    command += [f"--set={setting}" for setting in settings]
    log = state.with_suffix(".log")
    with log.open("w") as stderr, subprocess.Popen(command, stderr=stderr) as process:
        try:
            deadline = time.monotonic() + PATIENCE_SECONDS
            while not all(word in log.read_text() for word in ("restored", "reviewing" if review else "")):
                if process.poll() is not None or time.monotonic() > deadline:
                    raise SystemExit(log.read_text())
                time.sleep(0.1)
            yield
        finally:
            process.kill()


class Platform:
    """Asks questions, and notes when each revision of each decision can be read."""

    def __init__(self, address: str, prefix: str) -> None:
        client = {"bootstrap.servers": address, "socket.nagle.disable": True, "log_level": 2}
        self.prefix = prefix
        self.producer = Producer(client | {"linger.ms": 0, "partitioner": "murmur2"})
        self.consumer = Consumer(client | {"group.id": f"{prefix}.bench", "auto.offset.reset": "earliest"})
        self.consumer.subscribe([f"{prefix}.decisions"])
        self.asked_at: dict[str, float] = {}
        self.decisions: dict[str, list[Json]] = {}

    def ask(self, threads: dict[str, Json], rate: float) -> None:
        start = time.monotonic()
        for index, (key, thread) in enumerate(threads.items()):
            while (wait := start + index / rate - time.monotonic()) > 0:
                self.read(wait)
            event = {"type": "question", "question_id": key} | {name: thread.get(name) for name in QUESTION_FIELDS}
            self.asked_at[key] = time.monotonic()
            self.producer.produce(f"{self.prefix}.questions", json.dumps(event), key)
        while len(self.decisions) < len(self.asked_at):
            if not self.read(PATIENCE_SECONDS):
                raise SystemExit("some questions got no decision")
        while self.read(QUIET_SECONDS):
            pass

    def close(self) -> None:
        self.producer.flush()
        self.consumer.close()

    def read(self, wait: float) -> bool:
        if (record := self.consumer.poll(wait)) is None:
            return False
        decision = json.loads(record.value())
        decision["milliseconds"] = 1000 * (time.monotonic() - self.asked_at[decision["question_id"]])
        self.decisions.setdefault(decision["question_id"], []).append(decision)
        return True


def mean_macro_f1(threads: dict[str, Json], routes: list[str]) -> float:
    files: dict[str, list[tuple[bool, bool]]] = {}
    for thread, route in zip(threads.values(), routes, strict=True):
        files.setdefault(thread["file"], []).append((thread["label"] == "subjective", route == "users"))
    return statistics.mean(f1_score(*zip(*pairs), average="macro") for pairs in files.values())


def percentiles(decisions: list[Json]) -> str:
    cuts = statistics.quantiles((decision["milliseconds"] for decision in decisions), n=100)
    return f"p50 {cuts[49]:.0f} ms, p99 {cuts[98]:.0f} ms"


def report(threads: dict[str, Json], decisions: list[list[Json]]) -> None:
    first, last = [revisions[0] for revisions in decisions], [revisions[-1] for revisions in decisions]
    print(f"  first decision: {percentiles(first)}")
    if revised := [decision for decision in last if "assessment" in decision["views"]]:
        print(f"  revision by the encoder: {percentiles(revised)}")
    print(f"  offered for review: {statistics.mean(decision['uncertain'] for decision in first):.1%}")
    for name, chosen in (("first", first), ("last", last)):
        print(f"  mean macro-F1 of the {name} route: {mean_macro_f1(threads, [each['route'] for each in chosen]):.3f}")


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    parser.add_argument("files", nargs="+", type=Path, help="labelled threads as JSON Lines")
    parser.add_argument("--rate", type=float, default=100, help="questions a second")
    parser.add_argument("--askroute", type=Path, default=ROOT / "target/release/askroute")
    arguments = parser.parse_args()
    read = [json.loads(line) | {"file": path} for path in arguments.files for line in path.read_bytes().splitlines()]
    threads = {str(index): thread for index, thread in enumerate(read)}
    with tempfile.TemporaryDirectory() as folder, broker(Path(folder)) as address:
        # The first round is not reported: it warms up the broker.
        for prefix in ("warm", "off", "on"):
            with daemon(arguments.askroute, address, Path(folder) / prefix, review=prefix == "on"):
                platform = Platform(address, prefix)
                warm_up = {f"warm-{index}": thread for index, thread in enumerate(read[:WARM_UP_QUESTIONS])}
                for batch in (warm_up, threads):
                    platform.ask(batch, arguments.rate)
                platform.close()
            if prefix != "warm":
                print(f"review {prefix}")
                report(threads, [platform.decisions[key] for key in threads])


if __name__ == "__main__":
    main()
