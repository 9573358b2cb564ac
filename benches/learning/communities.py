"""Measures what communities learn, on the default route: with no labels, with labels, from a teacher and from answers."""

import csv
import json
import random
import statistics
import subprocess
from collections import Counter
from collections.abc import Callable, Sequence
from pathlib import Path

from benches.harness import corpus
from benches.harness.bench import ROOT, Bench, row, table
from benches.learning import plot
from benches.learning.router import Router, first_release, shipped
from benches.learning.streams import Thread

PLATFORMS = ("urho3d", "ask-hn", "amazon", "github-titles")
WITH_ANSWERS = ("urho3d", "oshwa", "amazon", "semeval", "quest", "stackexchange", "reddit")
CHATTER = ("Thanks for asking!", "+1", "Same problem here, any update?", "Following.", "I'd love to know this too.")
# For each platform: the threads that are replayed, and those that are scored beside its dev set where the models are new.
POOL, MORE_TESTS = 1500, 900
DRAWS = 3
PICKING_ROUNDS = (100, 100)
TEACHER_CALLS = (50, 100, 200, 400, 700, 1000)
PICKS_PER_AUDIT = 4
CURVES = ROOT / "target/learning-curves.svg"

# Takes a platform's labelled threads in random order and where each was first routed, and gives those to label.
Choose = Callable[[list[Thread], dict[str, bool]], list[Thread]]


def is_right(thread: Thread, route: str) -> bool:
    return (route == "users") == (thread["label"] == "subjective")


def macro_f1(outcomes: Sequence[tuple[Thread, str]]) -> float:
    right = Counter(thread["label"] for thread, route in outcomes if is_right(thread, route))
    wrong = len(outcomes) - right.total()
    return statistics.mean(2 * right[label] / (2 * right[label] + wrong) for label in ("objective", "subjective"))


def wrong_routes(outcomes: Sequence[tuple[Thread, str]]) -> float:
    return sum(not is_right(*outcome) for outcome in outcomes) / len(outcomes)


def within(community: str | None, threads: Sequence[Thread], origin: str | None = None) -> list[Thread]:
    return [thread | {"community": community} | ({"origin": origin} if origin else {}) for thread in threads]


def shuffled(threads: Sequence[Thread], seed: int = 0) -> list[Thread]:
    return random.Random(seed).sample(threads, len(threads))


def labelled(threads: Sequence[Thread]) -> list[Thread]:
    return [thread for thread in threads if thread.get("label")]


class Gathered:
    def __init__(self, bench: Bench) -> None:
        self.folder = bench.work / "gathered"
        subprocess.run([ROOT / "scripts/gather_data.py", bench.data, self.folder], check=True)
        with (self.folder / "train.labels.tsv").open() as lines:
            rows = csv.DictReader(lines, delimiter="\t")
            self.labels = {it["id"]: it["label"] for it in rows if it["label"] != "no_question"}

    def threads(self, split: str, name: str) -> list[Thread]:
        threads = map(
            json.loads, (self.folder / split / "english" / f"{name}.jsonl").read_text().rstrip("\n").split("\n")
        )
        return shuffled([{"label": self.labels.get(it["id"])} | it | {"platform": name} for it in threads])


class Study:
    """One start's figures on the four platforms. Each draw of labels is a community of its own, in one replay."""

    def __init__(self, router: Router, gathered: Gathered) -> None:
        self.router, self.is_new = router, router.start != shipped()
        trains = {name: gathered.threads("train", name) for name in PLATFORMS}
        self.pools = {name: train[:POOL] for name, train in trains.items()}
        more = {name: train[POOL : POOL + MORE_TESTS] if self.is_new else [] for name, train in trains.items()}
        self.tests = {name: labelled(gathered.threads("dev", name) + more[name]) for name in PLATFORMS}
        for threads in (*self.pools.values(), *self.tests.values()):
            router.prepare(threads)
        self.named = [thread for name in PLATFORMS for thread in within(name, self.tests[name])]
        self.before = {fast: self.scores(router.start.model, self.named, fast) for fast in (False, True)}
        table(f"Macro-F1, with models that are {router.start.name}", ["Replay", *PLATFORMS, "Mean", "Mean with --fast"])
        means = [statistics.mean(self.before[fast]) for fast in (False, True)]
        row("Before", *(f"{score:.3f}" for score in [*self.before[False], *means]))

    def scores(
        self,
        model: Path,
        tests: Sequence[Thread],
        fast: bool = False,
        measure: Callable[[Sequence[tuple[Thread, str]]], float] = macro_f1,
    ) -> list[float]:
        outcomes = list(zip(tests, (it["route"] for it in self.router.route(model, tests, fast)), strict=True))
        return [measure([it for it in outcomes if it[0]["platform"] == name]) for name in PLATFORMS]

    def report(self, title: str, lessons: Sequence[Thread], tests: Sequence[Thread]) -> None:
        model = self.router.learn(lessons)
        default, fast = (
            [after - before for after, before in zip(self.scores(model, tests, fast), self.before[fast], strict=True)]
            for fast in (False, True)
        )
        row(title, *(f"{gain:+.3f}" for gain in [*default, statistics.mean(default), statistics.mean(fast)]))

    def part_unlabelled(self) -> None:
        together = shuffled([thread for name, pool in self.pools.items() for thread in within(name, pool)])
        self.report("No labels", together, self.named)
        self.report("No labels, and no community named", within(None, together), within(None, self.named))
        small = [thread for name, pool in self.pools.items() for thread in within(name, pool[:50])]
        self.report("No labels, 50 threads each", small, self.named)

    def with_labels(self, title: str, choose: Choose, traffic: bool = False) -> None:
        """The shipped models were trained on the pools, so their labels come from other folds of the dev set."""
        lessons: list[Thread] = []
        tests: list[Thread] = []
        for name in PLATFORMS:
            own = labelled(self.pools[name]) if self.is_new else self.tests[name]
            routes = self.router.route(self.router.start.model, own)
            was_right = {thread["id"]: is_right(thread, it["route"]) for thread, it in zip(own, routes, strict=True)}
            for draw in range(DRAWS):
                held_out = self.tests[name] if self.is_new else self.tests[name][draw::DRAWS]
                taken = {thread["id"] for thread in held_out}
                chosen = choose([it for it in shuffled(own, draw) if it["id"] not in taken], was_right)
                taken |= {thread["id"] for thread in chosen}
                others = [it for it in self.pools[name] if traffic and it["id"] not in taken]
                community = f"{name} {draw}"
                lessons += shuffled(within(community, chosen, "moderator") + within(community, others), draw)
                tests += within(community, held_out)
        self.report(title, lessons, tests)

    def part_labels(self) -> None:
        self.with_labels("200 random labels", lambda threads, _: threads[:200])
        self.with_labels("The same, among the other threads", lambda threads, _: threads[:200], traffic=True)
        if self.is_new:
            self.with_labels("400 random labels", lambda threads, _: threads[:400])

    def part_biased(self) -> None:
        def mistakes(threads: list[Thread], was_right: dict[str, bool]) -> list[Thread]:
            return [thread for thread in threads if not was_right[thread["id"]]][:100]

        def one_class(threads: list[Thread], _: dict[str, bool]) -> list[Thread]:
            return [thread for thread in threads if thread["label"] == "subjective"][:300]

        for title, choose in (("Up to 100 mistakes", mistakes), ("Up to 300 subjective labels", one_class)):
            self.with_labels(f"{title}, alone", choose)
            self.with_labels(f"{title}, among the other threads", choose, traffic=True)

    def part_picked(self) -> None:
        if not self.is_new:
            return
        pool = {it["id"]: it for name in PLATFORMS for it in within(name, labelled(self.pools[name]), "picked")}
        model, picked = self.router.start.model, dict[str, Thread]()
        for number, count in enumerate(PICKING_ROUNDS):
            known = (it if id in picked else it | {"label": None} for id, it in pool.items())
            file, sheet = corpus.write(model.with_name("pool.jsonl"), known), model.with_name(f"sheet {number}.csv")
            sizes = [f"--count={count * len(PLATFORMS)}", "--audit=0", f"--pool={len(pool)}", "--seed=0"]
            self.router.run("label", "pick", "--from", file, "--model", model, *sizes, "--output", sheet)
            with sheet.open(encoding="utf-8-sig", newline="") as lines:
                picked |= {it["id"]: pool[it["id"]] for it in csv.DictReader(lines)}
            model = self.router.learn(picked.values())
        self.report(f"{sum(PICKING_ROUNDS)} picked by `askroute label`", list(picked.values()), self.named)

    def part_teacher(self) -> None:
        """A teacher that always gives our own label is asked about the least certain questions, and some random ones."""
        if not self.is_new:
            return
        pools = {name: within(name, labelled(self.pools[name])) for name in PLATFORMS}
        model, taught = self.router.start.model, list[Thread]()
        wrong = {0: self.scores(model, self.named, measure=wrong_routes)}
        for calls in TEACHER_CALLS:
            new = calls - max(wrong)
            audits = new // (1 + PICKS_PER_AUDIT)
            for name, pool in pools.items():
                doubts = [abs(it["p_subjective"] - 0.5) for it in self.router.route(model, pool[audits:])]
                ranked = [it for _, it in sorted(zip(doubts, pool[audits:], strict=True), key=lambda pair: pair[0])]
                taught += within(name, pool[:audits], "teacher_audit") + within(name, ranked[: new - audits], "teacher")
                pools[name] = shuffled(ranked[new - audits :])
            model = self.router.learn(taught)
            wrong[calls] = self.scores(model, self.named, measure=wrong_routes)
        self.report(f"{max(wrong):,} replies of a teacher", taught, self.named)
        left = [after / before for after, before in zip(wrong[max(wrong)], wrong[0], strict=True)]
        row("Wrong routes that it leaves", *(f"{share:.0%}" for share in [*left, statistics.mean(left)]), "")
        curves = {name: [(calls, shares[at]) for calls, shares in wrong.items()] for at, name in enumerate(PLATFORMS)}
        CURVES.write_text(
            plot.figure(
                "Share of wrong routes, on platforms that are new to the models", "replies of the teacher", curves
            )
        )


def answers(router: Router, gathered: Gathered) -> None:
    """Each set is a community that has learned from its other threads, with no labels."""
    tests = {name: [it for it in labelled(gathered.threads("dev", name)) if it["answers"]] for name in WITH_ANSWERS}
    pools = {name: gathered.threads("train", name)[:POOL] for name in WITH_ANSWERS if name in PLATFORMS}
    for threads in (*tests.values(), *pools.values()):
        router.prepare(threads)
    learned = router.learn(thread for name, pool in pools.items() for thread in within(name, pool))
    table("Change in macro-F1 over the question alone", ["Deciding with", *WITH_ANSWERS, "Wrong routes"])
    chatter = {"answers": [{"body": body} for body in CHATTER]}
    for title, model, change in (
        ("Answers and signals", router.start.model, {}),
        (f"The same, once {' and '.join(pools)} have learned", learned, {}),
        ("Five replies of chatter", router.start.model, chatter),
    ):
        gains, wrong = [], Counter[bool]()
        for name, threads in tests.items():
            threads, scores = [thread | change for thread in within(name, threads)], []
            for uses_answers in (False, True):
                routes = (decision["route"] for decision in router.route(model, threads, answers=uses_answers))
                outcomes = list(zip(threads, routes, strict=True))
                scores.append(macro_f1(outcomes))
                wrong[uses_answers] += sum(not is_right(*outcome) for outcome in outcomes)
            gains.append(f"{scores[1] - scores[0]:+.3f}")
        row(title, *gains, f"{wrong[False]} to {wrong[True]}")


def communities(bench: Bench) -> None:
    gathered = Gathered(bench)
    parts = list(filter(bench.includes, ("unlabelled", "labels", "biased", "picked", "teacher")))
    for start in (first_release(bench), shipped()) if parts else ():
        study = Study(Router(bench, start), gathered)
        for part in parts:
            getattr(study, f"part_{part}")()
    if bench.includes("answers"):
        answers(Router(bench, shipped()), gathered)
    if "teacher" in parts:
        print(f"\nThe teacher's curves are in {CURVES}")
