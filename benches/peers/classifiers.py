"""Classifying and training, beside Vowpal Wabbit, fastText and River. The peers get their text already tokenised."""

import random
import re
import statistics
import sys
from collections.abc import Callable
from pathlib import Path
from typing import NamedTuple

import orjson

from benches.harness import corpus, timing
from benches.harness.bench import PEERS, Bench, check, progress, ratios, row, table
from benches.harness.corpus import Json

QUESTIONS = 200_000
# The slower peers get only the first of them.
FASTTEXT_QUESTIONS, RIVER_QUESTIONS = 75_000, 4000
VW, FASTTEXT, LESSONS = "Vowpal Wabbit", "fastText", "askroute, online lessons"
LEARNER = f"{LESSONS}, from the log"
COLUMNS = ["Program", "Questions", "Per CPU-s", "CPU s", "Wall s"]

Command = Callable[[Path], list[object]]


class Classifier(NamedTuple):
    name: str
    line: Callable[[Json], str]
    train: Command
    predict: Command | None
    questions: int = QUESTIONS


def tokenised(text: str) -> str:
    return " ".join(re.findall(r"\w+|[?!]", text.lower()))


def vw_line(question: Json) -> str:
    return f"{1 if question['label'] == 'subjective' else -1} | {question['tokens']}"


def fasttext_line(question: Json) -> str:
    return f"__label__{question['label']} {question['tokens']}"


def plain_questions(bench: Bench) -> list[Json]:
    """Every archive's questions without markup. Speed is all that is measured, so askroute supplies the labels."""
    threads = [thread for name in ("stackexchange", "reddit", "yahoo") for thread in corpus.threads(bench.data, name)]
    questions = [{"title": each["title"], "body": re.sub("<[^>]*>", " ", each.get("body", ""))} for each in threads]
    file = corpus.write(bench.work / "unlabelled.jsonl", questions)
    verdicts = (
        timing.once(bench, [bench.programs["askroute"], "classify", "--fast", file]).output.read_bytes().splitlines()
    )
    return [each | {"label": orjson.loads(verdict)["orientation"]} for each, verdict in zip(questions, verdicts)]


def classifiers(bench: Bench) -> list[Classifier]:
    askroute, model = bench.programs["askroute"], bench.work / "model"
    vw = [sys.executable, "-m", "vowpalwabbit", "--quiet"]
    learning = ["--ngram", 2, "-b", 20, "--loss_function", "logistic", "--link", "logistic"]
    fasttext = ["-wordNgrams", 2, "-dim", 10, "-bucket", 1 << 20, "-epoch", 1, "-thread", 1, "-verbose", 0]
    river = [sys.executable, PEERS / "river_job.py"]

    def as_json(question: Json) -> str:
        return orjson.dumps({name: question[name] for name in ("id", "title", "body", "label")}).decode()

    return [
        Classifier(
            "askroute",
            as_json,
            lambda file: [askroute, "train", file, "--method", "naive-bayes", "--output", model],
            lambda file: [askroute, "classify", "--fast", file],
        ),
        Classifier(LESSONS, as_json, lambda file: [bench.programs["lessons"], file], None),
        Classifier(
            VW,
            vw_line,
            lambda file: [*vw, *learning, "-d", file, "-f", model],
            lambda file: [*vw, "-t", "-i", model, "-d", file, "-p", "/dev/stdout"],
        ),
        Classifier(
            FASTTEXT,
            fasttext_line,
            lambda file: ["fasttext", "supervised", "-input", file, "-output", model, *fasttext],
            lambda file: ["fasttext", "predict-prob", f"{model}.bin", file],
            FASTTEXT_QUESTIONS,
        ),
        Classifier(
            "River",
            lambda question: f"{question['label']} {question['tokens']}",
            lambda file: [*river, "train", file, model],
            lambda file: [*river, "predict", file, model],
            RIVER_QUESTIONS,
        ),
    ]


@timing.on_one_core()
def classify(bench: Bench) -> None:
    """On two cores, Vowpal Wabbit's threads cost it up to 80% more CPU time in some runs."""
    questions = plain_questions(bench)
    for question in questions:
        question["tokens"] = tokenised(f"{question['title']} {question['body']}")
    # So that any first part has every archive in it.
    random.Random(0).shuffle(questions)
    least = [next(each for each in questions if each["label"] == label) for label in ("subjective", "objective")]
    trained, classified = {}, {}
    for name, line, train, predict, count in filter(lambda each: bench.includes(each.name), classifiers(bench)):
        progress(name)
        count, small, large = bench.sized(count), bench.work / "least.txt", bench.work / "questions.txt"
        for file, items in [(small, corpus.cycled(least, 2)), (large, corpus.cycled(questions, count))]:
            file.write_text("".join(f"{line(item)}\n" for item in items))
        trained[name] = count, timing.net(bench, train(large), train(small))
        if name == LESSONS:
            report = orjson.loads(trained[name][1].output.read_bytes())
            check(report["model"]["version"] == count, "not every lesson was applied")
            seconds = report["learning_seconds"]
            trained[LEARNER] = count, trained[name][1]._replace(cpu=seconds, wall=seconds)
        if predict:
            classified[name] = count, timing.net(bench, predict(large), predict(small))
            check(classified[name][1].lines() == count, f"{name} did not classify every question")
    size = statistics.mean(len(f"{each['title']}{each['body']}".encode()) for each in questions)
    rates = print_rates(f"Classifying plain questions of {size:.0f} bytes", classified)
    ratios(rates, "Questions per CPU-second", {VW: "3", FASTTEXT: "2", "River": "2"})
    rates = print_rates("Training in one pass", trained)
    for ours in ("askroute", LESSONS, LEARNER):
        ratios(rates, "Questions per CPU-second", {VW: "2"}, ours)


def print_rates(title: str, results: dict[str, tuple[int, timing.Timing]]) -> dict[str, float]:
    table(title, COLUMNS)
    for name, (count, took) in results.items():
        row(name, count, count / took.cpu, took.cpu, took.wall)
    return {name: count / took.cpu for name, (count, took) in results.items()}
