"""Many open threads: memory, the rate of random updates, and restoring them."""

import shutil
from typing import NamedTuple

from benches.harness import corpus, jobs
from benches.harness.bench import Bench, check, progress, ratios, row, table
from benches.harness.broker import line, running_broker
from benches.harness.jobs import Cost, Instance, check_decisions, each_running
from benches.peers.streaming import BEST, STREAMS, with_best_of_streams

THREADS = 100_000
UPDATES = 100_000
# Enough to reach every partition.
PROBES = 200
SMALL = ["--set=daemon.cache=16MiB", "--set=daemon.max_batch=1000"]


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
    small = jobs.askroute("askroute, tuned for memory", [jobs.FAST, *SMALL])
    contenders = [jobs.kafka_streams(STREAMS, 1000, 100), lean, jobs.askroute(), small]
    filled, restored = {}, {}
    with running_broker(bench) as broker:
        for instance in each_running(bench, broker, contenders):
            filled[instance.job.name] = fill(bench, instance, count, bench.sized(UPDATES))
            restored[instance.job.name] = restore(instance, count)
    print_filled(filled)
    memory = {name: each.memory_mib for name, each in filled.items()}
    ratios(memory, "Peak memory", {STREAMS: "-", lean.name: "at most 0.25"})
    ratios(memory, "Peak memory", {lean.name: "-"}, small.name)
    columns = ["Job", "First decision s", "Every partition s", "CPU s", "Broker CPU s", "Peak memory MiB"]
    table(f"From a start with no local state, restoring {count:,} threads", columns)
    for name, figures in restored.items():
        row(name, *figures)
    for place, measure in enumerate(["Restore, to the first decision", "Restore, to one on every partition"]):
        seconds = with_best_of_streams({name: figures[place] for name, figures in restored.items()})
        ratios(seconds, measure, {BEST: "at most 0.33"})


def million(bench: Bench) -> None:
    filled = {}
    with running_broker(bench) as broker:
        for name, count in [("small", bench.sized(THREADS)), ("large", bench.sized(10 * THREADS))]:
            for instance in each_running(bench, broker, [jobs.askroute(f"askroute, {name}")]):
                # Rounds this long include their share of the store's checkpoints.
                filled[name] = fill(bench, instance, count, bench.sized(20 * UPDATES))
                check(instance.metric("open_threads") == count, "not every thread is open")
                check_decisions(instance, count, 0)
    print_filled(filled)
    rates = {name: 1 / each.updates.wall for name, each in filled.items()}
    ratios(rates, "Updates per second", {"small": "0.5"}, ours="large")
    ratios(
        {name: each.fill.wall for name, each in filled.items()}, "Time to fill", {"small": "at most 11"}, ours="large"
    )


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
