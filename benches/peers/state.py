"""Many open threads: memory, the rate of random updates, restoring them, and taking over from a killed instance."""

import itertools
import shutil
import time
from typing import NamedTuple

from benches.harness import corpus, jobs
from benches.harness.bench import Bench, check, progress, ratios, row, table
from benches.harness.broker import PARTITIONS, line, running_broker
from benches.harness.jobs import Cost, Instance, check_decisions, each_running
from benches.peers.streaming import STREAMS

THREADS = 100_000
UPDATES = 100_000
# Enough to reach every partition.
PROBES = 200
QUESTIONS_PER_SECOND = 200
LONGEST_FAILOVER_SECONDS = 600


class Filled(NamedTuple):
    threads: int
    events: int
    fill: Cost
    updates: Cost
    memory_mib: float
    disk_mib: float
    # While updating: what the system's page cache did not hold.
    disk_reads_mib: float


def state(bench: Bench) -> None:
    count = bench.sized(THREADS)
    lean = jobs.kafka_streams(f"{STREAMS}, tuned for memory", 1000, 100, is_lean=True)
    filled, restored = {}, {}
    with running_broker(bench) as broker:
        for instance in each_running(bench, broker, [jobs.askroute(), jobs.kafka_streams(STREAMS, 1000, 100), lean]):
            filled[instance.job.name] = fill(bench, instance, count, bench.sized(UPDATES))
            restored[instance.job.name] = restore(instance, count)
    print_filled(filled)
    ratios(
        {name: each.memory_mib for name, each in filled.items()}, "Memory", {STREAMS: "at most 0.25", lean.name: "-"}
    )
    columns = ["Job", "First decision s", "Every partition s", "CPU s", "Broker CPU s", "Peak memory MiB"]
    table(f"From a start with no local state, restoring {count:,} threads", columns)
    for name, figures in restored.items():
        row(name, *figures)
    ratios({name: figures[0] for name, figures in restored.items()}, "First decision", {STREAMS: "at most 0.5"})


def million(bench: Bench) -> None:
    filled, failovers = {}, []
    with running_broker(bench) as broker:
        for name, count in [("small", bench.sized(THREADS)), ("large", bench.sized(10 * THREADS))]:
            for instance in each_running(bench, broker, [jobs.askroute(f"askroute, {name}")]):
                # Rounds this long include their share of the store's checkpoints.
                filled[name] = fill(bench, instance, count, bench.sized(20 * UPDATES))
                check(instance.metric("open_threads") == count, "not every thread is open")
                rows, asked = fail_over(bench, instance)
                failovers += [(count, *each) for each in rows]
                check_decisions(instance, count + asked, 0)
    print_filled(filled)
    rates = {name: 1 / each.updates.wall for name, each in filled.items()}
    ratios(rates, "Updates per second", {"small": "0.5"}, ours="large")
    ratios(
        {name: each.fill.wall for name, each in filled.items()}, "Time to fill", {"small": "at most 11"}, ours="large"
    )
    title = f"kill -9 of one of two instances, at {QUESTIONS_PER_SECOND} questions a second"
    columns = ["Threads", "Survivor's local state", "Longest wait of a question s", "Longest silence s"]
    table(title, [*columns, "Noticed after s", "Takeover s", "CPU s", "Broker CPU s"])
    for each in failovers:
        row(*each)


def fill(bench: Bench, instance: Instance, count: int, updates: int) -> Filled:
    archive = corpus.threads(bench.data, "stackexchange")
    progress(f"opening {count:,} threads")
    cost = instance.drain(map(line, corpus.open_threads(corpus.cycled(archive, count))))
    events = sum(1 + len(archive[index % len(archive)].get("answers", [])) for index in range(count))
    progress(f"updating them, after {cost.wall:.0f} s")
    # The first round is a warm-up.
    seeds, read_before = range(1 + bench.rounds), instance.process.io_counters().read_bytes
    costs = [instance.drain(map(line, corpus.random_updates(archive, count, updates, seed))) for seed in seeds]
    median = sorted(costs[1:], key=lambda cost: cost.wall)[bench.rounds // 2]
    per_update = Cost(*(seconds / updates for seconds in median))
    read_mib = (instance.process.io_counters().read_bytes - read_before) / 2**20
    return Filled(count, events, cost, per_update, instance.peak_memory_mib(), instance.state_mib(), read_mib)


def print_filled(filled: dict[str, Filled]) -> None:
    table("Opening the threads", ["Job", "Threads", "Events", "CPU s", "Wall s", "Broker CPU s", "Local state MiB"])
    for name, each in filled.items():
        row(name, each.threads, each.events, *each.fill, each.disk_mib)
    columns = ["Job", "Updates per CPU-s", "Updates per s", "Per broker CPU-s", "Disk reads MiB", "Peak memory MiB"]
    table("Updating them at random; the median round", columns)
    for name, each in filled.items():
        row(name, *(1 / seconds for seconds in each.updates), each.disk_reads_mib, each.memory_mib)


def restore(instance: Instance, count: int) -> tuple[float, ...]:
    """The probes resolve old threads, so only a job that has restored them gives the right revisions."""
    progress("restoring")
    instance.stop()
    shutil.rmtree(instance.state)
    probes = [corpus.event(str(thread), "resolved") for thread in range(min(PROBES, count))]
    with instance.topics.backlog(map(line, probes)):
        pass
    costs: list[Cost] = []
    with instance.topics.following() as follower:
        instance.start()
        with instance.timed(costs):
            instance.wait_until(lambda: follower.count() == len(probes), "to decide on every probe")
    check_decisions(instance, count, len(probes))
    delays = [seen_at - instance.started_at for seen_at in follower.first_seen.values()]
    return min(delays), max(delays), costs[0].cpu, costs[0].broker_cpu, instance.peak_memory_mib()


def fail_over(bench: Bench, first: Instance) -> tuple[list[tuple[object, ...]], int]:
    """Kills the first instance twice. By the second time, the other one has held every home."""
    rows, asked = [], 0
    with jobs.running(first.job, first.topics, "second") as second:
        for local_state in ["none", "kept"]:
            progress(f"failing over; local state: {local_state}")
            if local_state == "kept":
                first.start()
            jobs.wait_for_even_shares(first, second)
            figures, questions = kill_under_load(bench, first, second, local_state)
            rows.append((local_state, *figures))
            asked += questions
    return rows, asked


def kill_under_load(bench: Bench, victim: Instance, survivor: Instance, tag: str) -> tuple[tuple[float, ...], int]:
    topics, archive = survivor.topics, corpus.threads(bench.data, "stackexchange")
    threads = corpus.cycled(archive, QUESTIONS_PER_SECOND * LONGEST_FAILOVER_SECONDS)
    questions = (corpus.question(thread | {"id": f"{tag}:{thread['id']}"}) for thread in threads)
    sent_before = sum(topics.ends())
    costs: list[Cost] = []
    with topics.following() as follower:
        with topics.paced(questions, QUESTIONS_PER_SECOND) as start:
            survivor.wait_until(lambda: follower.count() > QUESTIONS_PER_SECOND, "to decide")
            victim.kill()
            killed_at = time.time()
            # A worker gives up its own homes as soon as the group rebalances.
            survivor.wait_until(lambda: survivor.metric("homes") != PARTITIONS // 2, "to notice")
            noticed_after = time.time() - killed_at
            with survivor.timed(costs):
                survivor.wait_until(lambda: survivor.metric("homes") == PARTITIONS, "to take over")
            time.sleep(1)
        time.sleep(0.5)
        sent = sum(topics.ends()) - sent_before
        survivor.wait_until(lambda: follower.count() == sent, "to decide every question")
    seen = follower.first_seen
    waits = [seen_at - start - int(thread.split(":")[1]) / QUESTIONS_PER_SECOND for thread, seen_at in seen.items()]
    silences = [later - earlier for earlier, later in itertools.pairwise(sorted(seen.values()))]
    return (max(waits), max(silences), noticed_after, costs[0].wall, costs[0].cpu, costs[0].broker_cpu), sent
