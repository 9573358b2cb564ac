"""Sends questions through the daemon on a real broker, under default settings, and times their route records.

pip install confluent-kafka
python benches/encoder/review.py THREADS.jsonl... [--rate 50] [--seconds 60]
"""

import argparse
import itertools
import json
import os
import random
import statistics
import subprocess
import tempfile
import time
from collections import Counter
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import Any

from confluent_kafka import Consumer, Producer

ROOT = Path(__file__).parents[2]
QUESTION_FIELDS = ("title", "body", "body_format", "category", "tags")
ROUTES = ("route.users", "route.factual-qa")
WARM_UP_QUESTIONS = 300
WARM_UP_RATE = 50
PATIENCE_SECONDS = 120
MEMORY_SAMPLES = 4

Json = dict[str, Any]


@contextmanager
def broker(folder: Path) -> Iterator[str]:
    env = {"KAFKA_PORT": "19592", **os.environ, "KAFKA_DIR": str(folder / "broker"), "KAFKA_OWNER": str(os.getpid())}
    try:
        yield subprocess.check_output([ROOT / "scripts/kafka", "start"], env=env, text=True).split()[-1]
    finally:
        subprocess.run([ROOT / "scripts/kafka", "stop"], env=env, check=True)


@contextmanager
def daemon(askroute: Path, address: str, state: Path) -> Iterator[int]:
    """Gives its process id once it reviews."""
    command = [str(askroute), "run", "--brokers", address, "--listen", "127.0.0.1:0", "--state-dir", str(state)]
    log = state.with_suffix(".log")
    with log.open("w") as stderr, subprocess.Popen(command, stderr=stderr) as process:
        try:
            deadline = time.monotonic() + PATIENCE_SECONDS
            while not all(words in log.read_text() for words in ("restored", "reviewing", "loaded the encoder")):
                if process.poll() is not None or time.monotonic() > deadline:
                    raise SystemExit(log.read_text())
                time.sleep(0.1)
            yield process.pid
        finally:
            process.kill()


class Platform:
    """Asks questions, and notes when each record about them can be read."""

    def __init__(self, address: str) -> None:
        client = {"bootstrap.servers": address, "socket.nagle.disable": True, "log_level": 2}
        self.producer = Producer(client | {"linger.ms": 0, "partitioner": "murmur2"})
        self.consumer = Consumer(client | {"group.id": "bench", "auto.offset.reset": "earliest"})
        self.consumer.subscribe([f"askroute.{topic}" for topic in ("decisions", *ROUTES)])
        self.asked_at: dict[str, float] = {}
        self.decisions: dict[str, list[Json]] = {}
        self.work: dict[str, list[Json]] = {}

    def ask(self, threads: list[Json], rate: float) -> None:
        start = time.monotonic()
        for index, thread in enumerate(threads):
            while self.read(max(0, wait := start + index / rate - time.monotonic())) or wait > 0:
                pass
            event = {"type": "question", "question_id": thread["id"]} | {f: thread.get(f) for f in QUESTION_FIELDS}
            self.asked_at[thread["id"]] = time.monotonic()
            self.producer.produce("askroute.questions", json.dumps(event), thread["id"])

    def wait_for_routes(self) -> None:
        deadline = time.monotonic() + PATIENCE_SECONDS
        while len(self.work) < len(self.asked_at) and time.monotonic() < deadline:
            self.read(0.1)

    def read(self, wait: float) -> bool:
        if (record := self.consumer.poll(wait)) is None:
            return False
        value = json.loads(record.value() or b"")
        value["milliseconds"] = 1000 * (time.monotonic() - self.asked_at[value["question_id"]])
        (self.work if "title" in value else self.decisions).setdefault(value["question_id"], []).append(value)
        return True


def percentiles(records: list[Json]) -> str:
    cuts = statistics.quantiles((record["milliseconds"] for record in records), n=100)
    return f"p50 {cuts[49]:.0f} ms, p99 {cuts[98]:.0f} ms"


def resident_mebibytes(pid: int) -> int:
    status = Path(f"/proc/{pid}/status").read_text()
    return int(status.split("RssAnon:")[1].split()[0]) // 1024


def classify(askroute: Path, threads: list[Json]) -> list[str]:
    lines = "".join(json.dumps({field: thread.get(field) for field in QUESTION_FIELDS}) + "\n" for thread in threads)
    output = subprocess.check_output([askroute, "classify", "-"], input=lines, text=True)
    return [json.loads(line)["route"] for line in output.splitlines()]


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    parser.add_argument("files", nargs="+", type=Path, help="threads as JSON Lines")
    parser.add_argument("--rate", type=float, default=50, help="questions a second")
    parser.add_argument("--seconds", type=float, default=60)
    parser.add_argument("--askroute", type=Path, default=ROOT / "target/release/askroute")
    arguments = parser.parse_args()
    distinct = [json.loads(line) for path in arguments.files for line in path.read_bytes().splitlines()]
    random.Random(0).shuffle(distinct)
    count = int(arguments.rate * arguments.seconds)
    numbered = (thread | {"id": str(number)} for number, thread in enumerate(itertools.cycle(distinct)))
    threads, warm_up = (list(itertools.islice(numbered, size)) for size in (count, WARM_UP_QUESTIONS))

    with (
        tempfile.TemporaryDirectory() as folder,
        broker(Path(folder)) as address,
        daemon(arguments.askroute, address, Path(folder) / "state") as pid,
    ):
        platform, memory = Platform(address), []
        platform.ask(warm_up, WARM_UP_RATE)
        platform.wait_for_routes()
        for part in range(MEMORY_SAMPLES):
            platform.ask(threads[part * count // MEMORY_SAMPLES :][: count // MEMORY_SAMPLES], arguments.rate)
            memory.append(resident_mebibytes(pid))
        platform.wait_for_routes()
        platform.consumer.close()

    asked = [thread for thread in threads if thread["id"] in platform.asked_at]
    work = [platform.work.get(thread["id"], []) for thread in asked]
    first = [records[0] for records in work if records]
    print(f"{len(asked)} questions at {arguments.rate:.0f} a second")
    print(f"questions by their number of route records: {dict(Counter(map(len, work)))}")
    print(f"routed with a second opinion: {statistics.mean('assessment' in record['views'] for record in first):.1%}")
    print(f"to revision 1: {percentiles([platform.decisions[thread['id']][0] for thread in asked])}")
    print(f"to the route record: {percentiles(first)}")
    print(f"MiB of anonymous memory after each quarter: {memory}")
    compared = asked[: len(distinct)]
    same = [records[0]["route"] == route for records, route in zip(work, classify(arguments.askroute, compared))]
    print(f"first routes equal to classify's: {statistics.mean(same):.2%} of {len(same)}")


if __name__ == "__main__":
    main()
