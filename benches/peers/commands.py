"""askroute's other interfaces, and how its time grows with its input."""

import http.client
import time
from collections.abc import Iterable
from pathlib import Path

import orjson

from benches.harness import corpus, jobs, timing
from benches.harness.bench import Bench, check, percentile, row, table
from benches.harness.broker import running_broker
from benches.harness.corpus import Event, Json

THREADS = 20_000
POSTS = 100_000
REQUESTS = 10_000


def commands(bench: Bench) -> None:
    askroute = bench.programs["askroute"]
    archive, count = corpus.threads(bench.data, "stackexchange"), bench.sized(THREADS)
    table("Whole commands; the median round", ["Command", "Items", "Per CPU-s", "MB per CPU-s", "CPU s", "Wall s"])

    def report(name: str, items: int, files: list[Path], took: timing.Timing) -> None:
        megabytes = sum(file.stat().st_size for file in files) / 1e6
        row(name, items, items / took.cpu, megabytes / took.cpu, took.cpu, took.wall)

    threads = corpus.write(bench.work / "threads.jsonl", corpus.cycled(archive, count))
    took = timing.median(bench, [askroute, "import", threads])
    event_count, events = took.lines(), took.output.rename(bench.work / "events.jsonl")
    report("import, events", event_count, [threads], took)
    report("process, events", event_count, [events], timed_process(bench, events, count))
    report(
        "classify --with-answers, threads", count, [threads], timed_classify(bench, threads, count, "--with-answers")
    )

    # The archives' answers hold more markup than their questions, and so stand in as bodies.
    for name, body_format in [("stackexchange", "html"), ("reddit", "markdown")]:
        source = corpus.threads(bench.data, name)
        posts = [
            {"title": each["title"], "body": answer["body"]} for each in source for answer in each.get("answers", [])
        ]
        for read_as in (body_format, "plain"):
            items = corpus.cycled([post | {"body_format": read_as} for post in posts], bench.sized(POSTS))
            file = corpus.write(bench.work / "posts.jsonl", items)
            took = timed_classify(bench, file, bench.sized(POSTS))
            report(f"classify, {body_format} read as {read_as}", bench.sized(POSTS), [file], took)

    labelled = sorted(bench.data.glob("labelled/*/train.jsonl"))
    labelled_count = sum(len(file.read_bytes().splitlines()) for file in labelled)
    report(
        "evaluate, threads", labelled_count, labelled, timing.median(bench, [askroute, "evaluate", "--fast", *labelled])
    )
    one = corpus.write(bench.work / "one.jsonl", archive[:1])
    report(
        "classify, from a cold start", 1, [one], timing.median(bench, [askroute, "classify", "--fast", one], rounds=21)
    )


def timed_classify(bench: Bench, file: Path, count: int, *flags: str) -> timing.Timing:
    took = timing.median(bench, [bench.programs["askroute"], "classify", "--fast", file, *flags])
    check(took.lines() == count, "classify left out threads")
    return took


def timed_process(bench: Bench, file: Path, threads: int) -> timing.Timing:
    took = timing.median(bench, [bench.programs["askroute"], "process", "--fast", file])
    check(took.output.read_bytes().count(b'"revision":1,') == threads, "process left out threads")
    return took


def serving(bench: Bench) -> None:
    threads = corpus.cycled(corpus.threads(bench.data, "stackexchange"), bench.sized(REQUESTS))
    bodies = [orjson.dumps({name: each.get(name) for name in ("title", "body", "body_format")}) for each in threads]
    table("POST /v1/classify, one question at a time", ["Requests", "Per CPU-s", "p50 ms", "p99 ms", "CPU s", "Wall s"])
    with running_broker(bench) as broker:
        for instance in jobs.each_running(bench, broker, [jobs.askroute()]):
            instance.wait_until_ready()
            connection, delays = http.client.HTTPConnection(instance.address()), []
            costs: list[jobs.Cost] = []
            with instance.timed(costs):
                for body in bodies:
                    started = time.monotonic()
                    connection.request("POST", "/v1/classify", body, {"content-type": "application/json"})
                    answer = connection.getresponse().read()
                    delays.append((time.monotonic() - started) * 1000)
                    check(b'"p_subjective"' in answer, f"/v1/classify answered {answer!r}")
            cpu, wall, _ = costs[0]
            row(len(bodies), len(bodies) / cpu, percentile(delays, 0.5), percentile(delays, 0.99), cpu, wall)


def growth(bench: Bench) -> None:
    archive = corpus.threads(bench.data, "stackexchange")
    answers = [answer for thread in archive for answer in thread.get("answers", [])]

    def longer(index: int, factor: int) -> Json:
        """Texts of other threads are added, since a repeated text would add no features."""
        bodies = [archive[(index + step * 997) % len(archive)].get("body", "") for step in range(2 * factor)]
        return archive[index % len(archive)] | {"id": str(index), "body": " ".join(bodies), "answers": []}

    def busier(index: int, factor: int) -> Json:
        first = index * 1000 * factor
        chosen = [answers[(first + step) % len(answers)] for step in range(1000 * factor)]
        return archive[index] | {"id": str(index), "answers": chosen}

    cases = {
        "Events": lambda factor: corpus.cycled(archive, bench.sized(4000) * factor),
        "Text length": lambda factor: (longer(index, factor) for index in range(bench.sized(4000))),
        "Answers per thread": lambda factor: (busier(index, factor) for index in range(bench.sized(10))),
    }
    columns = ["Ten times the", "CPU s before", "CPU s after", "Ratio", "Wall s before", "Wall s after"]
    table("process, less its start (target: a ratio of at most 11)", columns)
    least = write_events(bench.work / "least.jsonl", corpus.open_threads(archive[:1]))
    start = timed_process(bench, least, 1)
    for name, threads in cases.items():
        took = []
        for factor in (1, 10):
            items = list(threads(factor))
            took.append(timed_process(bench, write_events(least, corpus.open_threads(items)), len(items)))
        before, after = (each.cpu - start.cpu for each in took)
        row(name, before, after, after / before, *(each.wall - start.wall for each in took))


def write_events(path: Path, events: Iterable[Event]) -> Path:
    path.write_bytes(b"".join(event.value + b"\n" for event in events))
    return path
