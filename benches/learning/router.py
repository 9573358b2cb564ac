"""Learns and routes through `askroute process`, with the encoder's assessments computed once and replayed as events."""

import hashlib
import json
import subprocess
from collections.abc import Iterable, Iterator, Sequence
from dataclasses import dataclass
from pathlib import Path

from benches.harness.bench import ROOT, Bench, progress
from benches.learning import streams
from benches.learning.streams import Event, Thread

CACHE = ROOT / "target/assessments"
FIRST_RELEASE = "8b178fc"
# Every change of probability gets a revision, and the last one is what `classify` would say.
UNCHANGING = ("--set=learning.enabled=false", "--set=routing.margin=0", "--set=routing.step=0")


@dataclass(frozen=True)
class Start:
    """A fast model and an encoder to start from."""

    name: str
    model: Path
    encoder: Path


def shipped() -> Start:
    return Start("shipped", ROOT / "models/default.askroute", ROOT / "models/encoder-english.askroute")


def first_release(bench: Bench) -> Start:
    """Its models never saw any of `platforms/`, so for them those platforms are new."""
    paths = [bench.work / name for name in ("default.askroute", "encoder.askroute")]
    for path in paths:
        path.write_bytes(subprocess.check_output(["git", "show", f"{FIRST_RELEASE}:models/{path.name}"], cwd=ROOT))
    return Start("new to it", *paths)


def key(item: Thread | Event) -> tuple[str | None, str]:
    return item.get("community"), item.get("question_id") or item["id"]


class Router:
    def __init__(self, bench: Bench, start: Start) -> None:
        self.bench, self.start, self.models = bench, start, 0
        self.assessments: dict[str, Event] = {}
        self.doubted: set[str] = set()

    def run(self, *arguments: str | Path, lines: Iterable[Thread | Event] = ()) -> list[Event]:
        command = [self.bench.programs["askroute"], *arguments, f"--set=encoder.path={self.start.encoder}"]
        stdin = "".join(json.dumps(line) + "\n" for line in lines)
        output = subprocess.run(
            [*command, "--set=log.level=error"], input=stdin, stdout=subprocess.PIPE, text=True, check=True
        )
        return [json.loads(line) for line in output.stdout.splitlines()]

    def prepare(self, threads: Sequence[Thread]) -> None:
        """Has the encoder assess these threads, unless an earlier run did."""
        questions = [next(streams.events(thread)) for thread in threads]
        digest = hashlib.sha256(self.start.encoder.read_bytes() + json.dumps(questions).encode()).hexdigest()
        saved, partial = CACHE / f"{digest[:16]}.jsonl", CACHE / "partial"
        if not saved.exists():
            progress(f"assessing {len(threads):,} questions")
            CACHE.mkdir(parents=True, exist_ok=True)
            self.run("process", "-", "--set=routing.uncertain_band=1", "--save-assessments", partial, lines=questions)
            partial.rename(saved)
        for event in map(json.loads, saved.read_text().splitlines()):
            self.assessments[event["question_id"]] = event
        self.doubted |= {id for _, id in self.uncertain(self.start.model, threads)}

    def assessment(self, thread: Thread) -> Iterator[Event]:
        if thread["id"] in self.assessments:
            yield self.assessments[thread["id"]] | {"community": thread.get("community")}

    def learn(self, threads: Iterable[Thread]) -> Path:
        """Replays whole threads. One with an `origin` also gets its label, and then an assessment if it had none."""
        events: list[Event] = []
        for thread in threads:
            is_doubted = thread["id"] in self.doubted
            events += [*(self.assessment(thread) if is_doubted else ()), *streams.events(thread)]
            if "origin" in thread:
                label = {"orientation": thread["label"], "origin": thread["origin"]}
                events.append(
                    {"type": "label", "question_id": thread["id"], "community": thread.get("community"), **label}
                )
                events += () if is_doubted else self.assessment(thread)
        self.models += 1
        model = self.bench.work / f"{self.start.name} {self.models}.askroute"
        self.run("process", "-", "--fast", "--model", self.start.model, "--save-model", model, lines=events)
        return model

    def decide(self, model: Path, events: Iterable[Event]) -> list[Event]:
        return self.run("process", "-", "--fast", "--model", model, *UNCHANGING, lines=events)

    def uncertain(self, model: Path, threads: Sequence[Thread]) -> set[tuple[str | None, str]]:
        decisions = self.decide(model, (next(streams.events(thread)) for thread in threads))
        return {key(decision) for decision in decisions if decision["revision"] == 1 and decision["uncertain"]}

    def route(self, model: Path, threads: Sequence[Thread], fast: bool = False, answers: bool = False) -> list[Event]:
        """Each thread's last decision. Only the questions that this model doubts get their assessment."""
        doubted = set() if fast else self.uncertain(model, threads)
        events: list[Event] = []
        for thread in threads:
            events += self.assessment(thread) if key(thread) in doubted else ()
            events += list(streams.events(thread))[: None if answers else 1]
        last = {key(decision): decision for decision in self.decide(model, events)}
        return [last[key(thread)] for thread in threads]
