"""Measures askroute beside its peers, and prints Markdown tables. Run it through scripts/bench."""

import argparse
import os
import signal
import subprocess
import sys
import tempfile
import time
from pathlib import Path

import orjson
import psutil

from benches.accuracy import tradeoff
from benches.encoder import rate, review
from benches.harness.bench import ROOT, Bench, print_ratios, progress
from benches.learning import communities, replay, scale
from benches.peers import classifiers, commands, connectors, failover, state, streaming, variety

SECTIONS = {
    "classify": classifiers.classify,
    "encoder": rate.encoder,
    "tradeoff": tradeoff.tradeoff,
    "commands": commands.commands,
    "growth": commands.growth,
    "serving": commands.serving,
    "throughput": streaming.throughput,
    "variety": variety.variety,
    "forwarding": streaming.forwarding,
    "latency": streaming.latency,
    "formats": connectors.formats,
    "database": connectors.database,
    "webhooks": connectors.webhooks,
    "import": connectors.importing,
    "state": state.state,
    "million": state.million,
    "failover": failover.failover,
    "takeover": failover.takeover,
    "review": review.review,
    "communities": communities.communities,
    "many-communities": scale.many_communities,
    "learning": replay.in_process,
    "learning-daemon": replay.in_daemon,
    "tuning": streaming.tuning,
}


class Programs(dict[str, Path]):
    """Builds each Rust program when it is first needed."""

    def __missing__(self, name: str) -> Path:
        target = ["--bin" if name == "askroute" else "--bench", name]
        command = ["cargo", "build", "--release", "--message-format=json-render-diagnostics", *target]
        for message in map(orjson.loads, subprocess.check_output(command, cwd=ROOT).splitlines()):
            if message.get("executable") and message["target"]["name"] == name:
                self[name] = Path(message["executable"])
        return self[name]


def arguments() -> argparse.Namespace:
    parser = argparse.ArgumentParser(prog="scripts/bench", description="Measures askroute beside its peers.")
    parser.add_argument("data", metavar="DATA", type=Path, help="a folder with archives/ and labelled/")
    sections = f"any of {', '.join(SECTIONS)}; without one, all but tuning"
    parser.add_argument("sections", metavar="SECTION", nargs="*", help=sections)
    parser.add_argument("--scale", type=float, default=1, help="multiplies the size of every input (default 1)")
    parser.add_argument("--rounds", type=int, default=3, help="timed rounds, of which the median counts (default 3)")
    parser.add_argument(
        "--only", action="append", default=[], metavar="TEXT", help="only jobs or parts with this in their name"
    )
    program = "use this build of askroute, load or lessons instead of running cargo"
    parser.add_argument("--program", action="append", default=[], metavar="NAME=PATH", help=program)
    options = parser.parse_intermixed_args()
    for section in set(options.sections) - set(SECTIONS):
        parser.error(f"there is no section {section}: choose from {', '.join(SECTIONS)}")
    if not (options.data / "archives").is_dir():
        parser.error(f"{options.data} has no archives/")
    if options.scale <= 0 or options.rounds < 1 or not all("=" in each for each in options.program):
        parser.error("--scale and --rounds must be positive, and --program is written NAME=PATH")
    return options


def main() -> None:
    options = arguments()
    # So that the broker and the jobs are stopped on the way out.
    signal.signal(signal.SIGTERM, lambda *_: sys.exit(1))
    programs = Programs({name: Path(path).resolve() for name, path in (each.split("=", 1) for each in options.program)})
    memory = psutil.virtual_memory().total / 2**30
    print(f"{os.cpu_count()} cores, {memory:.0f} GiB of memory, scale {options.scale:g}")
    for section in options.sections or [name for name in SECTIONS if name != "tuning"]:
        print(f"\n## {section}", flush=True)
        started = time.monotonic()
        with tempfile.TemporaryDirectory(prefix="askroute-bench-") as work:
            SECTIONS[section](Bench(options.data, Path(work), programs, options.scale, options.rounds, options.only))
        progress(f"{section} took {time.monotonic() - started:.0f} s")
    print_ratios()


if __name__ == "__main__":
    main()
