"""Measures what many communities cost in memory and processor time, through `askroute process --fast`."""

import os
import statistics
import subprocess
import time
from pathlib import Path

import psutil

from benches.harness import corpus
from benches.harness.bench import Bench, check, row, table
from benches.learning import streams

THREADS = 60_000
SAMPLE_SECONDS = 0.02


def cpu_seconds_and_peak_mib(bench: Bench, events: Path) -> tuple[float, float]:
    """Memory is sampled, since the peak that the kernel reports for a child starts from this process's own."""
    child = subprocess.Popen([bench.programs["askroute"], "process", "--fast", events], stdout=subprocess.DEVNULL)
    watched, peak = psutil.Process(child.pid), 0
    while watched.status() != psutil.STATUS_ZOMBIE:
        peak = max(peak, watched.memory_info().rss)
        time.sleep(SAMPLE_SECONDS)
    _, child.returncode, usage = os.wait4(child.pid, 0)
    check(child.returncode == 0, "askroute process failed")
    return usage.ru_utime + usage.ru_stime, peak / 2**20


def many_communities(bench: Bench) -> None:
    threads = list(corpus.cycled(corpus.threads(bench.data, "stackexchange"), bench.sized(THREADS)))
    files = {}
    for count in (1, 1000, len(threads)):
        named = (thread | {"community": f"site {at % count}"} for at, thread in enumerate(threads))
        files[count] = corpus.write(
            bench.work / f"{count}.jsonl", (it for each in named for it in streams.events(each))
        )
    rounds = [
        {count: cpu_seconds_and_peak_mib(bench, file) for count, file in files.items()} for _ in range(bench.rounds)
    ]
    table(f"{len(threads):,} threads", ["Communities", "Events per CPU-second, over one community's", "Peak MiB"])
    for count in files:
        row(count, statistics.median(it[1][0] / it[count][0] for it in rounds), max(it[count][1] for it in rounds))
