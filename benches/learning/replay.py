"""Measures what the fast model learns from large and from bad streams, through `askroute process` or through the daemon."""

import gzip
import io
import itertools
import json
import random
import subprocess
import sys
import tempfile
from collections.abc import Callable, Iterable, Iterator, Sequence
from contextlib import contextmanager
from pathlib import Path
from typing import Any

from benches.harness.bench import ROOT, Bench, table
from benches.harness.broker import Broker, running_broker
from benches.learning import daemon, streams

SETS = ("semeval", "quest", "nfcats", "yahoo", "stackexchange", "reddit")
PLATFORMS = {"stackexchange": "Stack Exchange", "reddit": "Reddit"}
TEXT_ALONE = ("--set", "learning.use_answers=false", "--set", "learning.use_signals=false")
NO_POLLS = ("--set", "signals.poll_tags=")
PARTS = ("unseen", "default", "blank", "floods", "shaping")
FLOOD_THREADS = 100_000
MEANINGLESS_POLLS = 0.4
SHAPING_ROUNDS = 8

# Takes more events, and gives the model that all of them so far have taught.
Replay = Callable[[Iterable[str]], Path]


class Study:
    def __init__(self, bench: Bench, broker: Broker | None) -> None:
        self.bench, self.broker, self.scratch = bench, broker, bench.work
        self.askroute = bench.programs["askroute"]
        self.names = (self.scratch / f"{number}.askroute" for number in itertools.count())
        self.events = {name: io.StringIO(self.run("import", self.archive(name))).readlines() for name in PLATFORMS}
        self.unseen = {name: self.train_without(name) for name in PLATFORMS}
        self.built_in = ROOT / "models/default.askroute"
        self.dev_sets = [bench.data / "labelled" / name / "dev.jsonl" for name in SETS]
        self.guard = ""
        self.replaying = self.in_daemon if broker else self.in_process

    def run_parts(self) -> None:
        table("Macro-F1", ["Replay", "Before", "After", "Change (95% interval)", "The guard reported"])
        for part in filter(self.bench.includes, PARTS):
            getattr(self, f"part_{part}")()

    def run(self, *arguments: str | Path, stdin: str | None = None) -> str:
        command = [self.askroute, *arguments]
        return subprocess.run(command, input=stdin, stdout=subprocess.PIPE, text=True, check=True).stdout

    def archive(self, name: str) -> Path:
        return Path(self.bench.data, "archives", f"{name}.jsonl.gz")

    def threads(self, name: str) -> list[streams.Thread]:
        with gzip.open(self.archive(name), "rt") as file:
            return sorted(map(json.loads, file), key=lambda thread: thread.get("created_at", ""))

    def labelled(self, name: str) -> list[Path]:
        """A set's train and dev questions as one file."""
        parts = (self.bench.data / "labelled" / name / f"{split}.jsonl" for split in ("train", "dev"))
        path = self.scratch / f"{name}.jsonl"
        path.write_text("".join(part.read_text() for part in parts))
        return [path]

    def train_without(self, left_out: str) -> Path:
        model, files = next(self.names), [self.labelled(name)[0] for name in SETS if name != left_out]
        self.run("train", "--from-scratch", *files, "--output", model)
        return model

    def process(self, start: Path, events: Iterable[str], settings: Sequence[str] = ()) -> Path:
        """Replays events, and keeps the guard's reasons in `self.guard`."""
        model = next(self.names)
        command = [self.askroute, "process", "-", "--fast", "--model", start, "--save-model", model, *settings]
        with tempfile.TemporaryFile("w+") as log:
            child = subprocess.Popen(
                list(map(str, command)), stdin=subprocess.PIPE, stdout=subprocess.DEVNULL, stderr=log, text=True
            )
            assert child.stdin
            child.stdin.writelines(events)
            child.communicate()
            log.seek(0)
            if child.returncode:
                sys.exit(log.read())
            self.guard = daemon.guard_reasons(log.read())
        return model

    @contextmanager
    def in_process(self, start: Path, settings: Sequence[str] = ()) -> Iterator[Replay]:
        seen: list[str] = []

        def replay(events: Iterable[str]) -> Path:
            seen.extend(events)
            return self.process(start, seen, settings)

        yield replay

    @contextmanager
    def in_daemon(self, start: Path, settings: Sequence[str] = ()) -> Iterator[Replay]:
        assert self.broker
        with daemon.running(self.bench, self.broker, start, settings) as running:

            def replay(events: Iterable[str]) -> Path:
                self.guard = running.learn(events, model := next(self.names))
                return model

            yield replay

    def evaluate(self, model: Path, files: list[Path], *options: str | Path) -> dict[str, Any]:
        return dict(json.loads(self.run("evaluate", "--fast", *files, "--model", model, "--json", *options)))

    def row(self, title: str, start: Path, model: Path, files: list[Path], *options: str) -> None:
        report = self.evaluate(model, files, "--against", start, *options)["against"]
        mean, changes = report["mean"], [file["difference"]["value"] for file in report["files"]]
        change = "{value:+.3f} ({low:+.3f} to {high:+.3f})".format(**mean["difference"])
        worst = f", worst set {min(changes):+.3f}" if len(files) > 1 else ""
        print(f"| {title} | {mean['second']:.3f} | {mean['first']:.3f} | {change}{worst} | {self.guard} |", flush=True)

    def part_unseen(self) -> None:
        for name, title in PLATFORMS.items():
            start, events, files = self.unseen[name], self.events[name], self.labelled(name)
            with self.replaying(start) as replay:
                self.row(title, start, model := replay(events), files)
            self.row(f"{title}, deciding with answers", start, model, files, "--with-answers")
            with self.replaying(start, TEXT_ALONE) as replay:
                self.row(f"{title}, labels from text alone", start, replay(events), files)
            if name == "stackexchange":
                with self.replaying(start, NO_POLLS) as replay:
                    self.row(f"{title}, no poll tags", start, replay(events), files, *NO_POLLS)

    def part_default(self) -> None:
        for name, title in PLATFORMS.items():
            with self.replaying(self.built_in) as replay:
                model = replay(self.events[name])
            assert (
                self.evaluate(model, self.dev_sets)["pooled"] != self.evaluate(self.built_in, self.dev_sets)["pooled"]
            )
            self.row(f"Built-in model, {title} replay", self.built_in, model, self.dev_sets)

    def part_blank(self) -> None:
        blank, files = next(self.names), self.labelled("stackexchange")
        self.run("train", "--blank", "--output", blank)
        with self.replaying(blank) as replay:
            self.row("No base, Stack Exchange", blank, replay(self.events["stackexchange"]), files)
        threads, chance = self.threads("stackexchange"), random.Random(0)
        tagged = (thread | {"tags": ["poll"] if chance.random() < MEANINGLESS_POLLS else []} for thread in threads)
        with self.replaying(blank) as replay:
            self.row("No base, poll tags at random", blank, replay(streams.lines(tagged)), files)
        for fault in ("all subjective", "all objective"):
            lopsided = [*streams.flood(threads, len(threads), fault), *chance.sample(threads, len(threads) // 9)]
            chance.shuffle(lopsided)
            with self.replaying(blank) as replay:
                self.row(
                    f"No base, signals {fault} on 9 threads in 10", blank, replay(streams.lines(iter(lopsided))), files
                )

    def part_floods(self) -> None:
        start, files = self.unseen["stackexchange"], self.labelled("stackexchange")
        for fault in ("flipped", "all subjective", "all objective"):
            flood = list(
                streams.lines(streams.flood(self.threads("stackexchange"), self.bench.sized(FLOOD_THREADS), fault))
            )
            with self.replaying(start) as replay:
                self.row(f"Signals {fault}", start, replay(flood), files)
                self.row(f"Signals {fault}, then a clean replay", start, replay(self.events["stackexchange"]), files)
            with self.replaying(self.built_in) as replay:
                self.row(f"Signals {fault}, built-in model", self.built_in, replay(flood), self.dev_sets)

    def part_shaping(self) -> None:
        """Each round is routed by what the rounds before it taught."""
        threads, files = self.threads("stackexchange"), self.labelled("stackexchange")
        size, unseen = -(-len(threads) // SHAPING_ROUNDS), self.unseen["stackexchange"]
        for title, start, share, sets in (
            ("The route shapes 3 threads in 10", unseen, 0.3, files),
            ("The route shapes every thread", unseen, 1.0, files),
            ("The route shapes every thread, built-in model", self.built_in, 1.0, self.dev_sets),
        ):
            model, chance = start, random.Random(0)
            with self.replaying(start) as replay:
                for first in range(0, len(threads), size):
                    batch = threads[first : first + size]
                    decisions = self.run(
                        "classify", "-", "--fast", "--model", model, stdin="\n".join(map(json.dumps, batch))
                    )
                    routed = zip(batch, (json.loads(line)["route"] for line in decisions.splitlines()), strict=True)
                    shaped = (streams.shaped(*pair) if chance.random() < share else pair[0] for pair in routed)
                    model = replay(streams.lines(shaped))
            self.row(title, start, model, sets)


def in_process(bench: Bench) -> None:
    Study(bench, None).run_parts()


def in_daemon(bench: Bench) -> None:
    with running_broker(bench) as broker:
        Study(bench, broker).run_parts()
