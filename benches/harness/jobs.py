"""The stream jobs with their settings, and how one is run, timed and checked."""

import itertools
import re
import shutil
import subprocess
import sys
import time
import urllib.request
from collections.abc import Callable, Iterable, Iterator, Sequence
from contextlib import contextmanager
from functools import cache
from pathlib import Path
from typing import NamedTuple

import psutil

from benches.harness.bench import PEERS, ROOT, Bench, check, progress
from benches.harness.broker import PARTITIONS, Broker, Topics, wait_until

STREAMS = {
    "processing.guarantee": "exactly_once_v2",
    "num.stream.threads": 1,
    "consumer.max.poll.records": 5000,
    "restore.consumer.max.poll.records": 10000,
    "producer.batch.size": 262144,
    "statestore.cache.max.bytes": 32 << 20,
}
STREAMS_JVM = ["-XX:+UseParallelGC", "-Xmx1g"]
COPY = "bare loop"
PREFIXES = (f"bench{number:03}" for number in itertools.count())

# The peers have no second tier.
FAST = "--set=encoder.review=false"


class Job(NamedTuple):
    name: str
    # From its topics and a folder for its state.
    command: Callable[[Topics, Path], list[str]]


def askroute(name: str = "askroute", settings: Sequence[str] = (FAST,)) -> Job:
    def command(topics: Topics, state: Path) -> list[str]:
        places = ["--state-dir", str(state), "--listen", "127.0.0.1:0"]
        return [str(topics.bench.programs["askroute"]), "run", *topics.options(), *places, *settings]

    return Job(name, command)


def bare_loop() -> Job:
    return Job(COPY, lambda topics, _: topics.load("copy", topics.prefix))


def quix(name: str, commit_seconds: float) -> Job:
    job = [sys.executable, str(PEERS / "quix_job.py")]
    return Job(
        name, lambda topics, state: [*job, topics.broker.address, topics.prefix, str(state), str(commit_seconds)]
    )


def kafka_streams(name: str, commit_ms: int, linger_ms: int, is_lean: bool = False) -> Job:
    tuned = STREAMS | {"commit.interval.ms": commit_ms, "poll.ms": min(commit_ms, 100), "producer.linger.ms": linger_ms}
    jvm = STREAMS_JVM
    if is_lean:
        tuned |= {"rocksdb.config.setter": "StreamsJob$SharedMemory", "statestore.cache.max.bytes": 10 << 20}
        jvm = ["-XX:+UseSerialGC", "-Xmx256m"]

    def command(topics: Topics, state: Path) -> list[str]:
        places = {"bootstrap.servers": topics.broker.address, "application.id": topics.prefix, "state.dir": state}
        java = ["java", *jvm, "-Dorg.slf4j.simpleLogger.defaultLogLevel=warn", "-cp", class_path(topics.bench.work)]
        return [*java, "StreamsJob", *(f"{key}={value}" for key, value in (tuned | places).items())]

    return Job(name, command)


@cache
def class_path(work: Path) -> str:
    jars = subprocess.check_output([ROOT / "scripts/kafka", "install"], text=True).strip() + "/*"
    subprocess.run(["javac", "-proc:none", "-cp", jars, "-d", work / "classes", PEERS / "StreamsJob.java"], check=True)
    return f"{work / 'classes'}:{jars}"


def cpu_seconds(process: psutil.Process) -> float:
    return float(sum(process.cpu_times()[:2]))


class Cost(NamedTuple):
    """In seconds."""

    cpu: float
    wall: float
    broker_cpu: float


class Instance:
    """One process of a job, which can be stopped and started again."""

    def __init__(self, job: Job, topics: Topics, name: str) -> None:
        self.job, self.topics = job, topics
        self.state = topics.bench.work / f"{topics.prefix}-{name}"
        self.log = self.state.with_suffix(".log")
        self.start()

    def start(self) -> None:
        command = self.job.command(self.topics, self.state)
        with self.log.open("wb") as log:
            self.started_at, self.port = time.time(), 0
            self.process = psutil.Popen(command, stdout=log, stderr=log)

    def stop(self) -> None:
        self.process.terminate()
        self.process.wait()

    def kill(self) -> None:
        if self.process.poll() is None:
            self.process.kill()
            self.process.wait()

    def wait_until(self, holds: Callable[[], bool], what: str) -> None:
        def holds_while_alive() -> bool:
            if self.process.poll() is not None:
                check(False, f"{self.job.name} ended early:\n{self.log.read_text()[-4000:]}")
            return holds()

        wait_until(holds_while_alive, f"{self.job.name} {what}")

    @contextmanager
    def timed(self, costs: list[Cost]) -> Iterator[None]:
        def clocks() -> Cost:
            return Cost(cpu_seconds(self.process), time.monotonic(), cpu_seconds(self.topics.broker.process))

        before = clocks()
        yield
        costs.append(Cost(*(end - start for start, end in zip(before, clocks()))))

    def drain(self, lines: Iterable[bytes]) -> Cost:
        """From the moment that a backlog is visible until the job has committed the last of it."""
        costs: list[Cost] = []
        with self.topics.backlog(lines) as has_committed, self.timed(costs):
            self.wait_until(has_committed, "to commit its input")
        return costs[0]

    def peak_memory_mib(self) -> float:
        status = Path(f"/proc/{self.process.pid}/status").read_text()
        return int(re.findall(r"VmHWM:\s*(\d+)", status)[0]) / 1024

    def state_mib(self) -> float:
        return int(subprocess.run(["du", "-sk", self.state], capture_output=True, check=False).stdout.split()[0]) / 1024

    def address(self) -> str:
        """Where askroute serves HTTP."""

        def is_listening() -> bool:
            sockets = [] if self.port else self.process.net_connections()
            self.port = next((each.laddr.port for each in sockets if each.status == psutil.CONN_LISTEN), self.port)
            return self.port != 0

        self.wait_until(is_listening, "to listen")
        return f"127.0.0.1:{self.port}"

    def wait_until_ready(self) -> None:
        self.wait_until(lambda: self.metric("ready") == 1, "to be ready")

    def wait_until_reviewing(self) -> None:
        self.wait_until_ready()
        signs = ("reviewing", "loaded the encoder")
        self.wait_until(lambda: all(sign in self.log.read_text() for sign in signs), "to review")

    def metric(self, pattern: str) -> int:
        """The sum of askroute's series that match."""
        with urllib.request.urlopen(f"http://{self.address()}/metrics") as page:
            return sum(map(int, re.findall(rf"^askroute_{pattern} (\d+)$", page.read().decode(), re.MULTILINE)))


@contextmanager
def running(job: Job, topics: Topics, name: str) -> Iterator[Instance]:
    instance = Instance(job, topics, name)
    try:
        yield instance
    finally:
        instance.kill()
        shutil.rmtree(instance.state, ignore_errors=True)


@contextmanager
def on_new_topics(bench: Bench, broker: Broker, job: Job) -> Iterator[Instance]:
    topics = Topics(bench, broker, next(PREFIXES))
    with running(job, topics, "first") as instance:
        yield instance
    topics.delete()


def each_running(bench: Bench, broker: Broker, jobs: Iterable[Job]) -> Iterator[Instance]:
    """Runs the chosen jobs one after the other, each on new topics."""
    for job in filter(lambda job: bench.includes(job.name), jobs):
        progress(job.name)
        with on_new_topics(bench, broker, job) as instance:
            yield instance


def wait_for_even_shares(first: Instance, second: Instance) -> None:
    second.wait_until(lambda: first.metric("homes") == second.metric("homes") == PARTITIONS // 2, "to take its share")


def check_decisions(instance: Instance, threads: int, resolved: int) -> int:
    """Every thread has revisions from 1 with no gap or repeat, and ends at the right stage. Gives their number."""
    last: dict[str, tuple[int, bool]] = {}
    for decision in instance.topics.decisions():
        thread, revision = decision["question_id"], decision["revision"]
        if revision != last.get(thread, (0, False))[0] + 1:
            check(False, f"{instance.job.name} put revision {revision} of {thread} out of order")
        last[thread] = (revision, decision["stage"] == "resolved")
    found, wanted = (len(last), sum(is_resolved for _, is_resolved in last.values())), (threads, resolved)
    check(found == wanted, f"{instance.job.name} decided and resolved {found} threads, and not {wanted}")
    return sum(revision for revision, _ in last.values())
