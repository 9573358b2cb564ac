"""Sends questions through the daemon under default settings, and times their route records."""

import itertools
import json
import random
import statistics
import subprocess
import time
from collections import Counter
from pathlib import Path

from confluent_kafka import Consumer, Producer

from benches.harness import jobs
from benches.harness.bench import Bench
from benches.harness.broker import Topics, running_broker
from benches.harness.corpus import Json

QUESTION_FIELDS = ("title", "body", "body_format", "category", "tags")
ROUTES = ("route.users", "route.factual-qa")
WARM_UP_QUESTIONS = 300
WARM_UP_RATE = 50
# Questions a second, and for how many seconds. The encoder cannot keep up with the second.
LOADS = {"steady": (50, 60), "overload": (4000, 24)}
PATIENCE_SECONDS = 120
MEMORY_SAMPLES = 4


class Platform:
    """Asks questions, and notes when each record about them can be read."""

    def __init__(self, topics: Topics) -> None:
        self.input = topics.input
        client = {"bootstrap.servers": topics.broker.address, "socket.nagle.disable": True, "log_level": 2}
        self.producer = Producer(client | {"linger.ms": 0, "partitioner": "murmur2"})
        self.consumer = Consumer(client | {"group.id": f"{topics.prefix}-reader", "auto.offset.reset": "earliest"})
        self.consumer.subscribe([f"{topics.prefix}.{topic}" for topic in ("decisions", *ROUTES)])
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
            self.producer.produce(self.input, json.dumps(event), thread["id"])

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


def review(bench: Bench) -> None:
    files = sorted(bench.data.glob("labelled/*/dev.jsonl"))
    distinct = [json.loads(line) for path in files for line in path.read_bytes().splitlines()]
    random.Random(0).shuffle(distinct)
    with running_broker(bench) as broker:
        for instance in jobs.each_running(bench, broker, [jobs.askroute(name, ()) for name in LOADS]):
            rate, seconds = LOADS[instance.job.name]
            measure(instance, distinct, rate, bench.sized(rate * seconds))


def measure(instance: jobs.Instance, distinct: list[Json], rate: int, count: int) -> None:
    numbered = (thread | {"id": str(number)} for number, thread in enumerate(itertools.cycle(distinct)))
    threads, warm_up = (list(itertools.islice(numbered, size)) for size in (count, WARM_UP_QUESTIONS))
    instance.wait_until_reviewing()
    platform, memory = Platform(instance.topics), []
    platform.ask(warm_up, WARM_UP_RATE)
    platform.wait_for_routes()
    for part in range(MEMORY_SAMPLES):
        platform.ask(threads[part * count // MEMORY_SAMPLES :][: count // MEMORY_SAMPLES], rate)
        memory.append(resident_mebibytes(instance.process.pid))
    platform.wait_for_routes()
    platform.consumer.close()

    asked = [thread for thread in threads if thread["id"] in platform.asked_at]
    work = [platform.work.get(thread["id"], []) for thread in asked]
    first = [records[0] for records in work if records]
    print(f"\n{len(asked)} questions at {rate} a second")
    print(f"questions by their number of route records: {dict(Counter(map(len, work)))}")
    print(f"routed with a second opinion: {statistics.mean('assessment' in record['views'] for record in first):.1%}")
    print(f"to revision 1: {percentiles([platform.decisions[thread['id']][0] for thread in asked])}")
    print(f"to the route record: {percentiles(first)}")
    print(f"MiB of anonymous memory after each quarter: {memory}")
    compared = asked[: len(distinct)]
    routes = classify(instance.topics.bench.programs["askroute"], compared)
    same = [records[0]["route"] == route for records, route in zip(work, routes)]
    print(f"first routes equal to classify's: {statistics.mean(same):.2%} of {len(same)}")
