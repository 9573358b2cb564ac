"""Times a command from its start to its end."""

import os
import subprocess
import time
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from pathlib import Path
from typing import NamedTuple

from benches.harness.bench import Bench, check


class Timing(NamedTuple):
    cpu: float
    wall: float
    output: Path

    def lines(self) -> int:
        with self.output.open("rb") as lines:
            return sum(1 for _ in lines)


@contextmanager
def on_one_core() -> Iterator[None]:
    """Confines this process and the commands that it starts."""
    cores = os.sched_getaffinity(0)
    os.sched_setaffinity(0, {min(cores)})
    try:
        yield
    finally:
        os.sched_setaffinity(0, cores)


def once(bench: Bench, command: Sequence[object]) -> Timing:
    output, errors = bench.work / "stdout", bench.work / "stderr"
    with output.open("wb") as out, errors.open("wb") as err:
        started = time.monotonic()
        process = subprocess.Popen(list(map(str, command)), stdout=out, stderr=err)
        _, process.returncode, usage = os.wait4(process.pid, 0)
        wall = time.monotonic() - started
    check(process.returncode == 0, f"{command} failed:\n{errors.read_text()[-4000:]}")
    return Timing(usage.ru_utime + usage.ru_stime, wall, output)


def median(bench: Bench, command: Sequence[object], rounds: int | None = None) -> Timing:
    timings = sorted(once(bench, command) for _ in range(rounds or bench.rounds))
    return timings[len(timings) // 2]


def net(bench: Bench, command: Sequence[object], on_least_input: Sequence[object]) -> Timing:
    """Leaves out starting the program and loading or saving its model."""
    fixed = median(bench, on_least_input)
    whole = median(bench, command)
    check(whole.cpu > fixed.cpu, "the input is too small to time: raise --scale")
    return Timing(whole.cpu - fixed.cpu, whole.wall - fixed.wall, whole.output)
