"""The daemon beside the stream peers: events per CPU-second on a backlog, and latency at a fixed rate."""

import statistics
import time
from dataclasses import replace

from benches.harness import corpus, jobs
from benches.harness.bench import Bench, check, percentile, ratios, row, table
from benches.harness.broker import line, running_broker
from benches.harness.corpus import Event
from benches.harness.jobs import COPY, Cost, Instance, Job, check_decisions, each_running

ARCHIVE_THREADS = 18_281
# Events a second.
BUSY, QUIET = 2000, 200
LATENCY_SECONDS = 15
# The broker's JVM needs them whatever the job, since each job runs other code in it.
WARM_UP_ROUNDS = 3
STREAMS, QUIX, DEFAULTS = "Kafka Streams", "Quix Streams", "default settings"
BEST = f"{STREAMS} at its best"


def streams(commit_ms: int, linger_ms: int) -> Job:
    return jobs.kafka_streams(f"{STREAMS}, commit {commit_ms} ms", commit_ms, linger_ms)


def with_best_of_streams(costs: dict[str, float]) -> dict[str, float]:
    """Adds the lowest of Kafka Streams' figures, so that each measure meets the setting that suits it."""
    tuned = [cost for name, cost in costs.items() if name.startswith(STREAMS)]
    return costs | ({BEST: min(tuned)} if tuned else {})


def throughput(bench: Bench) -> None:
    peers = [streams(1000, 100), streams(100, 100), jobs.quix(QUIX, 1)]
    costs = compare_throughput(bench, [jobs.bare_loop(), *peers, jobs.askroute(), jobs.askroute(DEFAULTS, ())])
    for measure, target, seconds in [
        ("Events per CPU-second", "2.5", {name: cost.cpu for name, cost in costs.items()}),
        ("The same, with the broker's CPU", "2", {name: cost.cpu + cost.broker_cpu for name, cost in costs.items()}),
        ("Events a second by the clock", "2", {name: cost.wall for name, cost in costs.items()}),
    ]:
        rates = {name: 1 / each for name, each in with_best_of_streams(seconds).items()}
        ratios(rates, measure, {BEST: target, QUIX: "-", COPY: "-"})
        ratios(rates, measure, {BEST: "-"}, DEFAULTS)


def latency(bench: Bench) -> None:
    rival = streams(10, 1)
    contenders = [streams(30, 1), rival, streams(1, 1), jobs.askroute(), jobs.askroute(DEFAULTS, ()), jobs.bare_loop()]
    results = compare_latency(bench, contenders)
    busy_p99 = with_best_of_streams({name: p99 for name, (p99, _) in results[BUSY].items()})
    quiet_p99 = {name: p99 for name, (p99, _) in results[QUIET].items()}
    quiet_broker = {name: cost.broker_cpu for name, (_, cost) in results[QUIET].items()}
    for values, measure, peer, target in [
        (busy_p99, f"p99 at {BUSY:,} events a second", BEST, "at most 0.5"),
        (quiet_broker, f"Broker CPU at {QUIET} events a second", rival.name, "at most 0.5"),
        (quiet_p99, f"p99 at {QUIET} events a second", rival.name, "below 1"),
    ]:
        ratios(values, measure, {peer: target})
        ratios(values, measure, {peer: "-"}, DEFAULTS)


def tuning(bench: Bench) -> None:
    """The peers' throughput at other commit intervals."""
    quix = [jobs.quix(f"{QUIX}, commit {seconds} s", seconds) for seconds in (0.2, 1, 5)]
    compare_throughput(bench, [streams(ms, 100) for ms in (30, 100, 1000, 3000)] + quix)


def compare_throughput(bench: Bench, contenders: list[Job]) -> dict[str, Cost]:
    events, results = corpus.replay(bench, bench.sized(ARCHIVE_THREADS)), {}
    size = statistics.mean(len(event.value) for event in events)
    title = f"A backlog of {len(events):,} events of {size:.0f} bytes; the median round"
    table(title, ["Job", "Events per CPU-s", "Events per s", "CPU s", "Wall s", "Broker CPU s", "Records out"])
    with running_broker(bench) as broker:
        for instance in each_running(bench, broker, contenders):
            # Python has nothing to warm but its connections, and one round of it is long enough.
            is_python = instance.job.name.startswith(QUIX)
            warm_up = [corpus.replay(bench, 100)] if is_python else [events] * WARM_UP_ROUNDS
            rounds = [*warm_up, *[events] * (1 if is_python else bench.rounds)]
            costs = [instance.drain(map(line, corpus.renamed(each, f"{n}-"))) for n, each in enumerate(rounds)]
            results[instance.job.name] = cost = Cost(*map(statistics.median, zip(*costs[len(warm_up) :])))
            sent = [event for each in rounds for event in each]
            records = check_output(instance, sent) * len(events) // len(sent)
            row(instance.job.name, len(events) / cost.cpu, len(events) / cost.wall, *cost, records)
    return results


def check_output(instance: Instance, sent: list[Event]) -> int:
    # A reviewer that is behind would go on adding revisions, and the reader would never see their end.
    if instance.job.name == DEFAULTS:
        instance.stop()
    if instance.job.name != COPY:
        kinds = [event.kind for event in sent]
        return check_decisions(instance, kinds.count("question"), kinds.count("resolved"))
    copies = sum(1 for _ in instance.topics.decisions())
    check(copies == len(sent), f"the bare loop copied {copies} of {len(sent)} records")
    return copies


def forwarding(bench: Bench) -> None:
    """Two instances, since one that holds every home forwards nothing."""
    events = corpus.replay(bench, bench.sized(ARCHIVE_THREADS))
    title = f"Two instances on a backlog of {len(events):,} events"
    table(title, ["Keys", "Events per CPU-s", "Events per s", "CPU s", "Wall s", "Broker CPU s", "Forwarded"])
    with running_broker(bench) as broker:
        for first in each_running(bench, broker, [jobs.askroute()]):
            first.wait_until_ready()
            with jobs.running(first.job, first.topics, "second") as second:
                jobs.wait_for_even_shares(first, second)
                for number, keys in enumerate(["warm-up", "right", "wrong"]):
                    forward_round([first, second], corpus.renamed(events, f"{number}-"), keys)
                check_output(first, events * 3)


def forward_round(both: list[Instance], events: list[Event], keys: str) -> None:
    def total(outcomes: str) -> int:
        return sum(each.metric(rf'events_total{{outcome="(?:{outcomes})".*') for each in both)

    handled, forwarded = total("applied|unchanged") + len(events), total("forwarded")
    lines = (line(event, str(index) if keys == "wrong" else None) for index, event in enumerate(events))
    costs: list[Cost] = []
    with both[0].topics.backlog(lines) as has_committed, both[0].timed(costs), both[1].timed(costs):
        both[0].wait_until(lambda: has_committed() and total("applied|unchanged") == handled, "to handle its input")
    cost = costs[0]._replace(cpu=costs[0].cpu + costs[1].cpu)
    if keys != "warm-up":
        row(keys, len(events) / cost.cpu, len(events) / cost.wall, *cost, total("forwarded") - forwarded)


def compare_latency(bench: Bench, contenders: list[Job]) -> dict[int, dict[str, tuple[float, Cost]]]:
    """For each rate and job, the p99 and the cost."""
    events = corpus.replay(bench, bench.sized(ARCHIVE_THREADS))
    results: dict[int, dict[str, tuple[float, Cost]]] = {BUSY: {}, QUIET: {}}
    columns = ["Job", "Events a second", "p50 ms", "p99 ms", "Most ms", "CPU s", "Wall s", "Broker CPU s", "Questions"]
    table("From a question's planned send time to its first decision", columns)
    with running_broker(bench) as broker:
        # Small commits run other code than a backlog does, in the broker's JVM as in a job's.
        for instance in each_running(replace(bench, only=[]), broker, [jobs.bare_loop()]):
            delays_ms(instance, events[: BUSY * LATENCY_SECONDS], BUSY, [])
        for instance in each_running(bench, broker, contenders):
            name = instance.job.name
            # The encoder would be working off a whole backlog for minutes.
            sent = corpus.renamed(events[:BUSY] if name == DEFAULTS else events, "backlog-")
            instance.drain(map(line, sent))
            warm_up = [BUSY] * (2 if name.startswith(STREAMS) else 1)
            for lap, rate in enumerate([*warm_up, BUSY, QUIET]):
                sent += (some := corpus.renamed(events[: rate * LATENCY_SECONDS], f"{lap}-"))
                costs: list[Cost] = []
                delays = delays_ms(instance, some, rate, costs)
                if lap >= len(warm_up):
                    p50, p99 = percentile(delays, 0.5), percentile(delays, 0.99)
                    results[rate][name] = p99, costs[0]
                    row(name, rate, p50, p99, max(delays), *costs[0], len(delays))
            check_output(instance, sent)
    return results


def delays_ms(instance: Instance, events: list[Event], rate: int, costs: list[Cost]) -> list[float]:
    due = {event.thread: index / rate for index, event in enumerate(events) if event.kind == "question"}
    with instance.topics.following() as follower, instance.topics.paced(events, rate) as start:
        with instance.timed(costs):
            # The driver stays off the cores until the load is over.
            time.sleep(len(events) / rate + 0.5)
        instance.wait_until(lambda: follower.count() == len(due), "to decide every question")
    return [(follower.first_seen[thread] - start - offset) * 1000 for thread, offset in due.items()]
