"""Scores the encoders alone on each dev set, and prints a Markdown table.

scripts/gather_data.py DATA GATHERED
python benches/encoder/score.py GATHERED

ASKROUTE__ENCODER__PATH and ASKROUTE__ENCODER__MULTILINGUAL_PATH choose other encoders than the built-in ones.
"""

import argparse
import csv
import json
import os
import subprocess
from collections import defaultdict
from dataclasses import dataclass
from pathlib import Path
from statistics import mean
from typing import Any

FIRST_SETS = ("semeval", "quest", "nfcats", "yahoo", "stackexchange", "reddit")
CALIBRATION_BINS = 10


@dataclass
class Post:
    id: str
    label: str
    p_subjective: float
    p_no_question: float


def bench(job: str, language: str, files: list[Path]) -> list[dict[str, Any]]:
    """Runs main.rs, or the build of it that ENCODER_BENCH names."""
    built = os.environ.get("ENCODER_BENCH")
    command = [built] if built else ["cargo", "bench", "--quiet", "--bench", "encoder", "--"]
    output = subprocess.check_output([*command, job, language, *(path.resolve() for path in files)])
    return [json.loads(line) for line in output.splitlines()]


def assess(gathered: Path, language: str, files: list[Path]) -> dict[str, list[Post]]:
    """The posts of each file. One that the encoder cannot read goes to people, as a subjective one would."""
    with (gathered / "dev.labels.tsv").open(newline="") as table:
        labels = {row["id"]: row["label"] for row in csv.DictReader(table, delimiter="\t")}
    opinions, sets = iter(bench("assess", language, files)), defaultdict(list)
    for path in files:
        for thread in map(json.loads, path.read_bytes().splitlines()):
            opinion, label = next(opinions), thread.get("label") or labels[thread["id"]]
            p_subjective = 0.5 if opinion["p_subjective"] is None else opinion["p_subjective"]
            sets[path.stem].append(Post(thread["id"], label, p_subjective, opinion["p_no_question"] or 0.0))
    return sets


def macro_f1(questions: list[Post]) -> float:
    outcomes = [(post.label == "subjective", post.p_subjective >= 0.5) for post in questions]
    wrong = sum(truth != guess for truth, guess in outcomes)
    return mean(2 * (right := outcomes.count((side, side))) / max(2 * right + wrong, 1) for side in (False, True))


def calibration_error(questions: list[Post]) -> float:
    gaps: dict[int, float] = defaultdict(float)
    for post in questions:
        bin_index = min(int(post.p_subjective * CALIBRATION_BINS), CALIBRATION_BINS - 1)
        gaps[bin_index] += post.p_subjective - (post.label == "subjective")
    return sum(map(abs, gaps.values())) / len(questions)


def print_row(name: str, sets: list[list[Post]]) -> None:
    """Macro-F1 is the mean over the sets, and the rest is pooled."""
    by_set = [[post for post in posts if post.label != "no_question"] for posts in sets]
    questions = [post for posts in by_set for post in posts]
    others = [post for posts in sets for post in posts if post.label == "no_question"]
    to_bot = sum(post.p_subjective < 0.5 and post.p_no_question < 0.5 for post in others)
    mistaken = mean(post.p_no_question >= 0.5 for post in questions)
    scores = f"{mean(map(macro_f1, by_set)):.3f} | {calibration_error(questions):.3f}"
    print(f"| {name} | {len(questions)} | {scores} | {to_bot} of {len(others)} | {mistaken:.1%} |")


def print_table(sets: dict[str, list[Post]], foreign: set[str]) -> None:
    print("| Set | Questions | Macro-F1 | Calibration error | Ask nothing, sent to the bot | Taken to ask nothing |")
    print("|---|---|---|---|---|---|")
    groups = defaultdict(list)
    for name, posts in sets.items():
        print_row(name, [posts])
        if not name.startswith("written-"):
            group = "First sets" if name in FIRST_SETS else "Other languages" if name in foreign else "New English"
            groups[group].append(posts)
    for name, members in groups.items():
        print_row(f"**{name}**", members)


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    parser.add_argument("gathered", type=Path, help="the output of scripts/gather_data.py")
    parser.add_argument("--only", nargs="+", metavar="SET", help="score just these sets")
    parser.add_argument("--posts", type=Path, help="also write each post's probabilities to this TSV file")
    arguments = parser.parse_args()
    scored = {}
    for language in "english", "other":
        files = sorted((arguments.gathered / "dev" / language).glob("*.jsonl"))
        files = [path for path in files if not arguments.only or path.stem in arguments.only]
        sets = assess(arguments.gathered, language, files) if files else {}
        scored[language] = {f"{n} ({language})" if n.startswith("written-") else n: s for n, s in sets.items()}
    sets = scored["english"] | scored["other"]
    print_table(sets, set(scored["other"]))
    if arguments.posts:
        rows = (f"{post.id}\t{post.p_subjective:.4f}\t{post.p_no_question:.4f}\n" for s in sets.values() for post in s)
        arguments.posts.write_text("id\tp_subjective\tp_no_question\n" + "".join(rows))


if __name__ == "__main__":
    main()
