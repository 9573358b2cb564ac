"""The daemon on other input than it was tuned to, and on ten times as much of it."""

import statistics
from collections.abc import Callable

from benches.harness import corpus, jobs
from benches.harness.bench import Bench, ratios, row, table
from benches.harness.broker import line, running_broker
from benches.harness.corpus import Json

THREADS = 6000
COMMUNITIES = 1000
FACTORS = (1, 10)


def variety(bench: Bench) -> None:
    reddit = corpus.threads(bench.data, "reddit")

    def platforms(*names: str) -> list[Json]:
        return [thread for name in names for thread in corpus.threads(bench.data, name, "platforms")]

    inputs: dict[str, Callable[[], list[Json]]] = {
        "Reddit": lambda: reddit,
        f"Reddit in {COMMUNITIES:,} communities": lambda: [
            thread | {"community": f"site-{index % COMMUNITIES}"} for index, thread in enumerate(reddit)
        ],
        "Chinese and Japanese": lambda: platforms("zhihu", "v2ex", "chiebukuro", "okwave"),
    }
    columns = ["Input", "Threads", "Events", "Events per CPU-s", "MB per CPU-s", "CPU s", "Wall s", "Broker CPU s"]
    table("Backlogs through the topics; the median round", columns)
    with running_broker(bench) as broker:
        for instance in jobs.each_running(bench, broker, map(jobs.askroute, inputs)):
            measure(bench, instance, inputs[instance.job.name]())


def measure(bench: Bench, instance: jobs.Instance, threads: list[Json]) -> None:
    name, count = instance.job.name, bench.sized(THREADS)
    # Every so many, so that the small input is a sample of the large one.
    pool = [threads[index * len(threads) // count] for index in range(count)]
    kinds, seconds = [], {}
    for factor in FACTORS:
        events = corpus.imported(bench, corpus.cycled(pool, count * factor))
        # The first round of the small input is a warm-up.
        rounds = [corpus.renamed(events, f"{factor}-{number}-") for number in range(bench.rounds + (factor == 1))]
        costs = [instance.drain(map(line, each)) for each in rounds][-bench.rounds :]
        cost = jobs.Cost(*map(statistics.median, zip(*costs)))
        megabytes = sum(len(event.value) for event in events) / 1e6
        row(name, count * factor, len(events), len(events) / cost.cpu, megabytes / cost.cpu, *cost)
        kinds += [event.kind for event in events] * len(rounds)
        seconds[f"{factor} × the input"] = cost.cpu
    jobs.check_decisions(instance, kinds.count("question"), kinds.count("resolved"))
    small, large = seconds
    ratios(seconds, f"CPU time, {name}", {small: "at most 11"}, large)
