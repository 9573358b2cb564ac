"""Accuracy against speed on the eleven English dev sets: askroute's three modes, fastText and Vowpal Wabbit.

Each peer has the best of a few settings on these sets, and gets its text already tokenised. It learns from the same
labelled posts as askroute, whose fast model has also learned from posts that the encoder labelled.
"""

import html
import random
import re
import sys
from collections.abc import Callable
from pathlib import Path
from statistics import mean

import orjson

from benches.accuracy.routes import GROUPS, macro_f1
from benches.harness import timing
from benches.harness.bench import ROOT, Bench, check, progress, row, table
from benches.harness.corpus import Json
from benches.peers.classifiers import FASTTEXT, VW, fasttext_line, tokenised, vw_line

SETS = GROUPS["First sets"] + GROUPS["English platforms"]
# The quick programs go through the questions this often, so that they take long enough to time.
LAPS = 20
# Between them these load both encoders, so that loading is left out of the time.
OPENING = [{"title": "Is this any good?"}, {"title": "哪种茶好喝？"}]
FIELDS = ("title", "body", "body_format", "category", "tags")


def read(files: list[Path]) -> list[Json]:
    """The posts that ask something, each with its set and its tokens."""
    posts = [orjson.loads(line) | {"set": file.stem} for file in files for line in file.read_bytes().splitlines()]
    for post in posts:
        body = html.unescape(re.sub("<[^>]*>", " ", post.get("body", "")))
        post["tokens"] = tokenised(f"{post.get('title', '')} {body}")
    return [post for post in posts if post.get("label")]


@timing.on_one_core()
def tradeoff(bench: Bench) -> None:
    gathered, model, examples = bench.work / "gathered", bench.work / "model", bench.work / "examples.txt"
    timing.once(bench, [ROOT / "scripts/gather_data.py", bench.data, gathered])
    training = read(sorted(gathered.glob("train/english/*.jsonl")))
    random.Random(0).shuffle(training)
    questions = read([gathered / f"dev/english/{name}.jsonl" for name in SETS])
    table(f"Routing {len(questions):,} English dev questions", ["Program", "Macro-F1", "Questions per CPU-s"])

    def measure(name: str, command: list[object], least: list[str], lines: list[str], subjective: str) -> None:
        """The command takes a file last, and an output line that matches `subjective` sends a question to people."""
        small, large = bench.work / "least.txt", bench.work / "questions.txt"
        small.write_text("".join(f"{line}\n" for line in least))
        large.write_text("".join(f"{line}\n" for line in least + lines))
        took = timing.net(bench, [*command, large], [*command, small])
        outputs = took.output.read_text().splitlines()[len(least) :]
        check(len(outputs) == len(lines), f"{name} did not classify every question")
        routes = ("users" if re.search(subjective, output) else "factual_qa" for output in outputs)
        routed = [question | {"route": route} for question, route in zip(questions, routes)]
        score = mean(macro_f1([each for each in routed if each["set"] == one]) for one in SETS)
        row(name, f"{score:.3f}", len(lines) / took.cpu)

    def peer(name: str, line: Callable[[Json], str], train: list[object], predict: list[object], yes: str) -> None:
        if bench.includes(name):
            progress(name)
            examples.write_text("".join(f"{line(post)}\n" for post in training))
            timing.once(bench, train)
            measure(name, predict, [line(training[0])], LAPS * [line(each) for each in questions], yes)

    as_json = [orjson.dumps({name: each.get(name) for name in FIELDS}).decode() for each in questions]
    for flags, laps in [(["--fast"], LAPS), ([], 1), (["--encoder"], 1)]:
        if bench.includes(name := " ".join(["askroute classify", *flags])):
            command = [bench.programs["askroute"], "classify", *flags]
            measure(name, command, [orjson.dumps(each).decode() for each in OPENING], laps * as_json, '"route":"users"')

    options = ["-wordNgrams", 2, "-dim", 10, "-bucket", 1 << 20, "-epoch", 5, "-lr", 0.5, "-thread", 1, "-verbose", 0]
    train: list[object] = ["fasttext", "supervised", "-input", examples, "-output", model, *options]
    peer(FASTTEXT, fasttext_line, train, ["fasttext", "predict", f"{model}.bin"], "subjective")
    vw = [sys.executable, "-m", "vowpalwabbit", "--quiet"]
    options = ["--ngram", 2, "-b", 20, "--loss_function", "logistic", "-l", 0.1, "--adaptive", "--invariant"]
    train = [*vw, *options, "--passes", 3, "--cache", "--holdout_off", "-d", examples, "-f", model]
    peer(VW, vw_line, train, [*vw, "-t", "-i", model, "-p", "/dev/stdout", "-d"], "^[^-]")
