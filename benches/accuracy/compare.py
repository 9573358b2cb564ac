"""Cross-validates askroute, fastText and TF-IDF logistic regression on the same folds, and prints Markdown tables.

apt-get install fasttext; pip install scikit-learn; cargo build --release
python benches/accuracy/compare.py DATA
"""

import argparse
import csv
import gzip
import html
import json
import re
import subprocess
import sys
import tempfile
import zlib
from collections.abc import Callable
from functools import partial
from pathlib import Path
from typing import Any

import numpy as np
from sklearn.feature_extraction.text import TfidfVectorizer  # type: ignore[import-untyped]
from sklearn.linear_model import LogisticRegression  # type: ignore[import-untyped]
from sklearn.metrics import f1_score  # type: ignore[import-untyped]

ROOT = Path(__file__).parents[2]
SETS = ("semeval", "quest", "nfcats", "yahoo", "stackexchange", "reddit")
ARCHIVES = ("stackexchange", "reddit", "yahoo")
LABEL_FILES = [ROOT / f"models/labels/{archive}.tsv" for archive in ARCHIVES]
FOLDS = 5

Thread = dict[str, Any]
# Trains on the first threads. For each way of reading the second, it gives their probabilities of subjective.
Method = Callable[[list[Thread], list[Thread], Path], dict[str, list[float]]]


def read_sets(data: Path) -> list[Thread]:
    files = [(name, data / f"labelled/{name}/{split}.jsonl") for name in SETS for split in ("train", "dev")]
    threads = [json.loads(line) | {"set": name} for name, path in files for line in path.read_bytes().splitlines()]
    return [thread | {"subjective": thread["label"] == "subjective", "words": words(thread)} for thread in threads]


def read_archives(data: Path) -> list[Thread]:
    """The archives' threads that have a model's label."""
    threads = []
    for name, path in zip(ARCHIVES, LABEL_FILES, strict=True):
        rows = csv.DictReader(path.read_text().splitlines(), delimiter="\t")
        labels = {row["id"]: row["label"] == "subjective" for row in rows}
        with gzip.open(data / f"archives/{name}.jsonl.gz") as lines:
            labelled = [thread for thread in map(json.loads, lines) if thread["id"] in labels]
        threads += [thread | {"subjective": labels[thread["id"]], "words": words(thread)} for thread in labelled]
    return threads


def words(thread: Thread) -> str:
    """The question as the other tools get it: no markup, lower case, and punctuation apart."""
    body = thread.get("body") or ""
    if thread.get("body_format") == "html":
        body = html.unescape(re.sub(r"<[^>]*>", " ", body))
    return " ".join(re.findall(r"[\w']+|[^\w\s]", f"{thread['title']} {body}".lower()))


def run(*command: str | Path) -> list[str]:
    done = subprocess.run(command, capture_output=True, text=True, check=False)
    if done.returncode:
        sys.exit(f"{command[0]} failed: {done.stderr}")
    return done.stdout.splitlines()


def write(path: Path, lines: list[str]) -> Path:
    path.write_text("".join(f"{line}\n" for line in lines))
    return path


def tf_idf(train: list[Thread], test: list[Thread], _: Path) -> dict[str, list[float]]:
    vectoriser = TfidfVectorizer(ngram_range=(1, 2), token_pattern=r"\S+", sublinear_tf=True, min_df=2)
    matrix = vectoriser.fit_transform(thread["words"] for thread in train)
    model = LogisticRegression(C=10, solver="liblinear").fit(matrix, [thread["subjective"] for thread in train])
    scores = model.predict_proba(vectoriser.transform(thread["words"] for thread in test))[:, 1]
    return {"TF-IDF logistic regression": list(scores)}


def fasttext(train: list[Thread], test: list[Thread], folder: Path) -> dict[str, list[float]]:
    lines = [f"__label__{thread['subjective']} {thread['words']}" for thread in train]
    # It learns in the order of the file, so the sets must be mixed.
    examples = write(folder / "train.txt", sorted(lines, key=lambda line: zlib.crc32(line.encode())))
    options = ["-wordNgrams", "2", "-dim", "10", "-epoch", "10", "-lr", "0.5", "-thread", "1"]
    run("fasttext", "supervised", "-input", examples, "-output", folder / "fasttext", *options)
    questions = write(folder / "test.txt", [thread["words"] for thread in test])
    guesses = map(str.split, run("fasttext", "predict-prob", folder / "fasttext.bin", questions))
    return {"fastText": [float(p) if label == "__label__True" else 1 - float(p) for label, p in guesses]}


def askroute(binary: Path, train: list[Thread], test: list[Thread], folder: Path) -> dict[str, list[float]]:
    examples = write(folder / "train.jsonl", [json.dumps(thread) for thread in train])
    labels = [f"--labels={path}" for path in LABEL_FILES]
    run(binary, "train", "--from-scratch", examples, *labels, "--output", folder / "model")
    threads = write(folder / "test.jsonl", [json.dumps(thread) for thread in test])

    def classify(*flags: str) -> list[float]:
        lines = run(binary, "classify", "--fast", threads, "--model", folder / "model", *flags)
        return [json.loads(line)["p_subjective"] for line in lines]

    return {"askroute": classify(), "askroute --with-answers": classify("--with-answers")}


def fold_of(thread: Thread) -> int:
    return zlib.crc32(thread["words"].encode()) % FOLDS


def cross_validate(method: Method, threads: list[Thread], extra: list[Thread]) -> dict[str, np.ndarray]:
    folds = np.array([fold_of(thread) for thread in threads])
    scores: dict[str, np.ndarray] = {}
    for fold in range(FOLDS):
        train, test = ([threads[at] for at in np.flatnonzero(chosen)] for chosen in (folds != fold, folds == fold))
        with tempfile.TemporaryDirectory() as folder:
            for name, found in method(train + extra, test, Path(folder)).items():
                scores.setdefault(name, np.zeros(len(threads)))[folds == fold] = found
        print(".", end="", file=sys.stderr, flush=True)
    return scores


def calibration_error(labels: np.ndarray, scores: np.ndarray) -> float:
    bins = np.clip((scores * 10).astype(int), 0, 9)
    return float(np.abs(np.bincount(bins, scores - labels)).sum() / len(labels))


def print_table(title: str, threads: list[Thread], results: dict[str, np.ndarray]) -> None:
    labels, sets = (np.array([thread[key] for thread in threads]) for key in ("subjective", "set"))
    print(f"\n| {title} | {' | '.join(SETS)} | Mean | stackexchange and reddit | Calibration error |")
    print("|---" * (len(SETS) + 4) + "|")
    for name, scores in results.items():
        groups = [sets == name for name in SETS] + [np.isin(sets, ["stackexchange", "reddit"])]
        *each, pooled = (f1_score(labels[group], scores[group] >= 0.5, average="macro") for group in groups)
        figures = [*each, np.mean(each), pooled, calibration_error(labels, scores)]
        print(f"| {name} | {' | '.join(f'{figure:.3f}' for figure in figures)} |", flush=True)


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    parser.add_argument("data", type=Path, help="the folder that docs/model-card.md describes")
    parser.add_argument("--askroute", type=Path, default=ROOT / "target/release/askroute", help="the binary")
    arguments = parser.parse_args()
    threads = read_sets(arguments.data)
    methods: list[Method] = [fasttext, tf_idf, partial(askroute, arguments.askroute)]
    for title, extra in ("Labelled sets only", []), ("With the model-labelled archives", read_archives(arguments.data)):
        results: dict[str, np.ndarray] = {}
        for method in methods:
            results |= cross_validate(method, threads, extra)
        print_table(title, threads, results)


if __name__ == "__main__":
    main()
