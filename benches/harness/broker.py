"""A real Kafka broker, and one job's topics on it."""

import os
import subprocess
import time
from collections.abc import Callable, Iterable, Iterator
from contextlib import contextmanager
from typing import IO, NamedTuple

import orjson
import psutil
from confluent_kafka import OFFSET_END, Consumer, TopicPartition
from confluent_kafka.admin import AdminClient, NewTopic

from benches.harness.bench import ROOT, Bench, check
from benches.harness.corpus import Event, Json

# askroute's defaults.
PARTITIONS, OUTPUT_PARTITIONS = 4, 1
PATIENCE_SECONDS = 900
FIRST_PORT = "19492"


class Broker(NamedTuple):
    address: str
    # Of the first node.
    process: psutil.Process
    # Runs scripts/kafka on it, as in `script("kill", "2")`.
    script: Callable[..., str]


@contextmanager
def running_broker(bench: Bench, nodes: int = 1) -> Iterator[Broker]:
    folder = bench.work / "broker"
    env = {"KAFKA_PORT": FIRST_PORT, **os.environ, "KAFKA_DIR": str(folder), "KAFKA_OWNER": str(os.getpid())}

    def script(*arguments: str) -> str:
        command = [str(ROOT / "scripts/kafka"), *arguments]
        return subprocess.check_output(command, env=env | {"KAFKA_NODES": str(nodes)}, text=True)

    try:
        address = script("start").split()[-1]
        yield Broker(address, psutil.Process(int((folder / "pid").read_text())), script)
    finally:
        script("stop")


def wait_until(holds: Callable[[], bool], what: str) -> None:
    deadline = time.monotonic() + PATIENCE_SECONDS
    while not holds():
        check(time.monotonic() < deadline, f"gave up waiting for {what}")
        time.sleep(0.02)


def line(event: Event, key: str | None = None) -> bytes:
    return b"%b\t%b\n" % ((key or event.thread).encode(), event.value)


def timed_records(lines: Iterable[bytes]) -> Iterator[tuple[float, Json]]:
    for text in lines:
        seen_at, _, value = text.partition(b"\t")
        yield float(seen_at), orjson.loads(value)


def pipe(end: IO[bytes] | None) -> IO[bytes]:
    assert end is not None
    return end


class Topics:
    """The prefix is also the job's consumer group."""

    def __init__(self, bench: Bench, broker: Broker, prefix: str) -> None:
        self.bench, self.broker, self.prefix = bench, broker, prefix
        client = {"bootstrap.servers": broker.address, "log_level": 0}
        self.admin = AdminClient(client)
        # Under read_committed, a request for offsets would wait for each open transaction.
        self.observer = Consumer(client | {"group.id": prefix, "isolation.level": "read_uncommitted"})
        self.input, self.output = f"{prefix}.questions", f"{prefix}.decisions"
        wanted = [NewTopic(self.input, PARTITIONS), NewTopic(self.output, OUTPUT_PARTITIONS)]
        for created in self.admin.create_topics(wanted).values():
            created.result()
        self.inputs = [TopicPartition(self.input, partition) for partition in range(PARTITIONS)]

    def delete(self) -> None:
        """So that the broker does not compact one job's changelog in the next one's time."""
        self.observer.close()
        names = [name for name in self.admin.list_topics().topics if self.prefix in name]
        for deleted in self.admin.delete_topics(names).values():
            deleted.result()

    def options(self) -> list[str]:
        """What points an askroute command at these topics."""
        return ["--brokers", self.broker.address, f"--set=topics.prefix={self.prefix}"]

    def load(self, job: str, *arguments: object) -> list[str]:
        return [str(self.bench.programs["load"]), job, self.broker.address, *map(str, arguments)]

    @contextmanager
    def backlog(self, lines: Iterable[bytes]) -> Iterator[Callable[[], bool]]:
        """The block starts as the lines become visible, all at once. It is given a test of whether they are done."""
        with subprocess.Popen(self.load("backlog", self.input), stdin=subprocess.PIPE, stdout=subprocess.PIPE) as load:
            with pipe(load.stdin) as stdin:
                stdin.writelines(lines)
            check(bool(pipe(load.stdout).readline()), "the backlog was not published")
            ends = self.ends()
            yield lambda: self.has_committed(ends)
        check(load.returncode == 0, "the backlog was not committed")

    @contextmanager
    def paced(self, events: Iterable[Event], rate: int) -> Iterator[float]:
        """Publishes at a fixed rate until the block ends, and gives the time at which the first event is due."""
        file = self.bench.work / "paced.tsv"
        file.write_bytes(b"".join(map(line, events)))
        command = self.load("pace", self.input, rate)
        with file.open("rb") as stdin, subprocess.Popen(command, stdin=stdin, stdout=subprocess.PIPE) as load:
            try:
                yield float(pipe(load.stdout).readline())
            finally:
                load.terminate()

    @contextmanager
    def following(self) -> Iterator["Follower"]:
        file = self.bench.work / "followed.tsv"
        command = self.load("follow", self.output)
        with file.open("wb") as out, file.open("rb") as lines, subprocess.Popen(command, stdout=out) as load:
            try:
                wait_until(lambda: bool(lines.read(1)), "the reader to start")
                yield Follower(lines)
            finally:
                load.terminate()

    def decisions(self) -> Iterator[Json]:
        with subprocess.Popen(self.load("dump", self.output), stdout=subprocess.PIPE) as load:
            yield from (record for _, record in timed_records(pipe(load.stdout)))
        check(load.returncode == 0, "the decisions could not be read")

    def ends(self) -> list[int]:
        latest = [TopicPartition(place.topic, place.partition, OFFSET_END) for place in self.inputs]
        return [place.offset for place in self.observer.offsets_for_times(latest)]

    def has_committed(self, ends: list[int]) -> bool:
        """A backlog's last offset is its transaction's marker, which a job need not pass."""
        return all(max(place.offset, 0) >= end - 1 for place, end in zip(self.observer.committed(self.inputs), ends))


class Follower:
    """When each thread's first output became visible under read_committed."""

    def __init__(self, lines: IO[bytes]) -> None:
        self.lines, self.unfinished = lines, b""
        self.first_seen: dict[str, float] = {}

    def count(self) -> int:
        *lines, self.unfinished = (self.unfinished + self.lines.read()).split(b"\n")
        for seen_at, record in timed_records(lines):
            # The bare loop copies the other events too.
            if record.get("type", "question") == "question":
                self.first_seen.setdefault(record["question_id"], seen_at)
        return len(self.first_seen)
