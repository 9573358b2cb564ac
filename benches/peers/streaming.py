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
EVENTS_PER_SECOND = 2000
LATENCY_SECONDS = 15
STREAMS, QUIX = "Kafka Streams", "Quix Streams"


def warm_up_rounds(job: Job) -> int:
    """The bare loop goes first, and so warms the broker's JVM."""
    return 3 if job.name.startswith(STREAMS) or job.name == COPY else 1


def throughput(bench: Bench) -> None:
    contenders = [jobs.bare_loop(), jobs.askroute(), jobs.kafka_streams(STREAMS, 1000, 100), jobs.quix(QUIX, 1)]
    rates = compare_throughput(bench, contenders)
    ratios(rates, "Events per CPU-second", {STREAMS: "2", QUIX: "10", COPY: "0.5"})


def latency(bench: Bench) -> None:
    streams = [jobs.kafka_streams(f"{STREAMS}, commit {ms} ms", ms, 1) for ms in (30, 10, 1)]
    p99 = compare_latency(bench, [*streams, jobs.askroute(), jobs.bare_loop()])
    if tuned := [p99[job.name] for job in streams if job.name in p99]:
        p99[STREAMS] = min(tuned)
    ratios(p99, "p99", {STREAMS: "at most 0.5, or else", COPY: "at most 1.5"})


def tuning(bench: Bench) -> None:
    """The peers' throughput at other commit intervals."""
    streams = [jobs.kafka_streams(f"{STREAMS}, commit {ms} ms", ms, 100) for ms in (100, 1000, 3000)]
    quix = [jobs.quix(f"{QUIX}, commit {seconds} s", seconds) for seconds in (0.2, 1, 5)]
    compare_throughput(bench, streams + quix)


def compare_throughput(bench: Bench, contenders: list[Job]) -> dict[str, float]:
    events, rates = corpus.replay(bench, bench.sized(ARCHIVE_THREADS)), {}
    size = statistics.mean(len(event.value) for event in events)
    title = f"A backlog of {len(events):,} events of {size:.0f} bytes; the median round"
    table(title, ["Job", "Events per CPU-s", "Events per s", "CPU s", "Wall s", "Broker CPU s", "Records out"])
    with running_broker(bench) as broker:
        for instance in each_running(bench, broker, contenders):
            # Python has nothing to warm but its connections, and one round of it is long enough.
            is_python = instance.job.name.startswith(QUIX)
            warm_up = [corpus.replay(bench, 100)] if is_python else [events] * warm_up_rounds(instance.job)
            rounds = [*warm_up, *[events] * (1 if is_python else bench.rounds)]
            costs = [instance.drain(map(line, corpus.renamed(each, f"{n}-"))) for n, each in enumerate(rounds)]
            cost = sorted(costs[len(warm_up) :])[(len(costs) - len(warm_up)) // 2]
            sent = [event for each in rounds for event in each]
            records = check_output(instance, sent) * len(events) // len(sent)
            rates[instance.job.name] = len(events) / cost.cpu
            row(instance.job.name, len(events) / cost.cpu, len(events) / cost.wall, *cost, records)
    return rates


def check_output(instance: Instance, sent: list[Event]) -> int:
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


def compare_latency(bench: Bench, contenders: list[Job]) -> dict[str, float]:
    events, p99 = corpus.replay(bench, bench.sized(ARCHIVE_THREADS)), {}
    paced = corpus.renamed(events[: EVENTS_PER_SECOND * LATENCY_SECONDS], "paced-")
    title = f"From a question's planned send time to its first decision, at {EVENTS_PER_SECOND:,} events a second"
    table(title, ["Job", "p50 ms", "p99 ms", "Most ms", "CPU s", "Wall s", "Broker CPU s", "Questions"])
    with running_broker(bench) as broker:
        # Small commits run other code than a backlog does, in the broker's JVM as in a job's.
        for instance in each_running(replace(bench, only=[]), broker, [jobs.bare_loop()]):
            delays_ms(instance, paced, [])
        for instance in each_running(bench, broker, contenders):
            sent = corpus.renamed(events, "backlog-")
            instance.drain(map(line, sent))
            for lap in range(2 if instance.job.name.startswith(STREAMS) else 1):
                sent += (warm_up := corpus.renamed(paced, f"{lap}-"))
                delays_ms(instance, warm_up, [])
            costs: list[Cost] = []
            delays = delays_ms(instance, paced, costs)
            check_output(instance, sent + paced)
            p99[instance.job.name] = percentile(delays, 0.99)
            row(instance.job.name, percentile(delays, 0.5), p99[instance.job.name], max(delays), *costs[0], len(delays))
    return p99


def delays_ms(instance: Instance, events: list[Event], costs: list[Cost]) -> list[float]:
    due = {event.thread: index / EVENTS_PER_SECOND for index, event in enumerate(events) if event.kind == "question"}
    with instance.topics.following() as follower, instance.topics.paced(events, EVENTS_PER_SECOND) as start:
        with instance.timed(costs):
            # The driver stays off the cores until the load is over.
            time.sleep(len(events) / EVENTS_PER_SECOND + 0.5)
        instance.wait_until(lambda: follower.count() == len(due), "to decide every question")
    return [(follower.first_seen[thread] - start - offset) * 1000 for thread, offset in due.items()]
