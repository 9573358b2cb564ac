"""How long questions wait when a broker dies, an input gains partitions or an instance is killed."""

import itertools
import threading
import time
from collections.abc import Iterator
from contextlib import contextmanager

from confluent_kafka import OFFSET_END, Consumer, Producer, TopicPartition
from confluent_kafka.admin import NewPartitions

from benches.harness import corpus, jobs
from benches.harness.bench import Bench, progress, row, table
from benches.harness.broker import PARTITIONS, Topics, line, running_broker, wait_until
from benches.harness.jobs import Instance

QUESTIONS_PER_SECOND = 50
TITLE = "Which home espresso machine do you like best, and why?"
ONE_WORKER = (jobs.FAST, "--set=daemon.workers=1")
NODES = 3
# A stall that begins later than this after a change is not the change's.
WATCH_SECONDS = 8
THREADS = 1_000_000
# The takeover is timed from the session's end, so a short one only saves time. With the default transaction timeout, the
# broker would sometimes have aborted the dead instance's transaction by then.
SLOWEST_TAKEOVER = (*ONE_WORKER, "--set=kafka.session_timeout=6s", "--set=kafka.transaction_timeout=5m")


class Asker(threading.Thread):
    """Asks questions at a steady rate, and notes when their decisions are written and when they can be read."""

    def __init__(self, topics: Topics) -> None:
        super().__init__(daemon=True)
        self.topics, self.is_asking, self.is_done = topics, True, False
        self.asked_at: list[float] = []
        self.written_at: list[float] = []
        self.read_at: dict[int, float] = {}
        # Or the waits would be these clients' own.
        client = {
            "bootstrap.servers": topics.broker.address,
            "topic.metadata.refresh.interval.ms": 1000,
            "log_level": 0,
        }
        self.producer = Producer(client | {"partitioner": "murmur2_random", "enable.idempotence": True})
        self.committed, self.uncommitted = (
            Consumer(client | {"group.id": "asker", "isolation.level": level, "fetch.wait.max.ms": 20})
            for level in ["read_committed", "read_uncommitted"]
        )
        for reader in [self.committed, self.uncommitted]:
            reader.assign([TopicPartition(topics.output, 0, decisions_end(topics.observer, topics))])

    def run(self) -> None:
        started = time.time()
        while not self.is_done:
            if self.is_asking and time.time() >= started + len(self.asked_at) / QUESTIONS_PER_SECOND:
                event = corpus.event(f"asked:{len(self.asked_at)}", "question", title=TITLE)
                self.asked_at.append(time.time())
                self.producer.produce(self.topics.input, event.value, event.thread)
            self.producer.poll(0.005)
            self.written_at += [time.time() for each in self.uncommitted.consume(1000, 0) if not each.error()]
            for each in self.committed.consume(1000, 0):
                if not each.error():
                    self.read_at.setdefault(int((each.key() or b"").removeprefix(b"asked:")), time.time())

    def decided(self, start: float, end: float) -> list[tuple[float, float]]:
        """When each question of this time was asked, and when its decision could be read. It waits for them."""
        asked = [(number, at) for number, at in enumerate(self.asked_at) if start <= at < end]
        wait_until(lambda: all(number in self.read_at for number, _ in asked), "every question to be decided")
        return [(at, self.read_at[number]) for number, at in asked]

    def longest_wait(self, start: float) -> float:
        """Of the questions from `start` until routing has caught up again."""
        time.sleep(WATCH_SECONDS)
        self.decided(start, time.time())
        return max(read_at - asked_at for asked_at, read_at in self.decided(start, time.time()))


def decisions_end(client: Consumer, topics: Topics) -> int:
    """Under read_committed, they end at the first open transaction."""
    return int(client.offsets_for_times([TopicPartition(topics.output, 0, OFFSET_END)])[0].offset)


@contextmanager
def asking(instance: Instance, threads_before: int) -> Iterator[Asker]:
    """At the end, it checks that no decision was lost or doubled."""
    asker = Asker(instance.topics)
    asker.start()
    try:
        wait_until(lambda: len(asker.read_at) > QUESTIONS_PER_SECOND, "the first decisions")
        yield asker
        asker.is_asking = False
        time.sleep(1)
        jobs.check_decisions(instance, threads_before + len(asker.decided(0, time.time())), 0)
    finally:
        asker.is_done = True
        asker.join()
        asker.committed.close()
        asker.uncommitted.close()


def failover(bench: Bench) -> None:
    """Three brokers and two instances, with the default timeouts of both."""
    job = jobs.askroute(settings=ONE_WORKER)
    with running_broker(bench, NODES) as broker, jobs.on_new_topics(bench, broker, job) as first:
        topics = first.topics
        with jobs.running(job, topics, "second") as second:
            jobs.wait_for_even_shares(first, second)
            table(
                f"{NODES} brokers, at {QUESTIONS_PER_SECOND} questions a second", ["After", "Longest wait s", "Target"]
            )
            with asking(first, 0) as asker:
                started = time.time()
                topics.admin.create_partitions([NewPartitions(topics.input, PARTITIONS + 2)])[topics.input].result()
                row("An input gains partitions", asker.longest_wait(started), "at most 15")
                for _, node in itertools.product(range(bench.rounds), range(1, NODES + 1)):
                    started = time.time()
                    broker.script("kill", str(node))
                    row(f"Broker {node} is killed", asker.longest_wait(started), "at most 20")
                    started = time.time()
                    broker.script("start")
                    row("It comes back", asker.longest_wait(started), "-")


def takeover(bench: Bench) -> None:
    """Its threads are a title each, since a takeover reads none of their text from a standby."""
    count, archive = bench.sized(THREADS), corpus.threads(bench.data, "stackexchange")
    with_standby = jobs.askroute(settings=(*SLOWEST_TAKEOVER, "--set=daemon.standby=true"))
    with running_broker(bench) as broker, jobs.on_new_topics(bench, broker, with_standby) as first:
        topics = first.topics
        with jobs.running(with_standby, topics, "second") as second:
            jobs.wait_for_even_shares(first, second)
            progress(f"opening {count:,} threads")
            titles = (corpus.event(it["id"], "question", title=it["title"]) for it in corpus.cycled(archive, count))
            first.drain(map(line, titles))
            first.wait_until(lambda: first.metric("open_threads") + second.metric("open_threads") == count, "to count")
            title = f"kill -9 of one of two instances inside a transaction, with {count:,} open threads"
            table(title, ["The survivor has", "Noticed after s", "Takeover s", "Its own shards' longest pause s"])
            with asking(first, count) as asker:
                for _ in range(bench.rounds):
                    first.wait_until(lambda: first.metric("standby_shards") == PARTITIONS // 2, "to warm its standby")
                    row("A standby", *take_over(asker, victim=second))
                    second.start()
                    jobs.wait_for_even_shares(first, second)
                second.stop()
                with jobs.running(jobs.askroute(settings=SLOWEST_TAKEOVER), topics, "third") as third:
                    jobs.wait_for_even_shares(first, third)
                    row("No copy", *take_over(asker, victim=first))
                    first.start()


def take_over(asker: Asker, victim: Instance) -> tuple[float, float, float]:
    """The takeover lasts from when the broker drops the victim until all that was asked before can be read."""
    topics = asker.topics
    time.sleep(1)
    killed_at = kill_inside_transaction(asker, victim)

    def members() -> int:
        return len(topics.admin.describe_consumer_groups([topics.prefix])[topics.prefix].result().members)

    wait_until(lambda: members() == 1, "the group to notice")
    noticed_at = time.time()
    ended_at = max(read_at for _, read_at in asker.decided(killed_at, noticed_at))
    written_at = [killed_at, *(at for at in asker.written_at if killed_at < at < ended_at), ended_at]
    return noticed_at - killed_at, ended_at - noticed_at, max(b - a for a, b in itertools.pairwise(written_at))


def kill_inside_transaction(asker: Asker, victim: Instance) -> float:
    topics = asker.topics
    reader = Consumer({"bootstrap.servers": topics.broker.address, "group.id": "asker"})
    for _ in range(1000):
        victim.process.suspend()
        frozen_at, end = time.time(), decisions_end(topics.observer, topics)
        if decisions_end(reader, topics) < end:
            # Unless it is the victim's, that transaction ends within this time.
            time.sleep(0.3)
        if decisions_end(reader, topics) < end:
            victim.kill()
            reader.close()
            return frozen_at
        victim.process.resume()
        time.sleep(0.003)
    raise SystemExit("bench: the instance was never caught inside a transaction")
