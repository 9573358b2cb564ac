"""Scores the first route on every dev set, with the second opinion and without, and prints a Markdown table.

scripts/gather_data.py DATA GATHERED
python3 benches/accuracy/routes.py GATHERED [--askroute BINARY] [OPTION OF CLASSIFY...]
"""

import argparse
import json
import subprocess
from collections import defaultdict
from pathlib import Path
from statistics import mean
from typing import Any

GROUPS = {
    "First sets": ["semeval", "quest", "nfcats", "yahoo", "stackexchange", "reddit"],
    "English platforms": ["urho3d", "oshwa", "github-titles", "ask-hn", "amazon"],
    "Chinese and Japanese": ["zhihu", "v2ex", "chiebukuro", "okwave"],
    "Model-written, other languages": ["written-europe", "written-world"],
}
CALIBRATION_BINS = 10

Post = dict[str, Any]


def classify(askroute: Path, gathered: Path, options: list[str]) -> list[Post]:
    """Each post's line, with its set and its label. One that asks nothing has no label."""
    paths = [next(gathered.glob(f"dev/*/{name}.jsonl")) for names in GROUPS.values() for name in names]
    lines = [(path.stem, line) for path in paths for line in path.read_bytes().splitlines()]
    output = subprocess.check_output([askroute, "classify", "-", *options], input=b"\n".join(it for _, it in lines))
    pairs = zip(lines, output.splitlines(), strict=True)
    return [json.loads(out) | {"set": name, "label": json.loads(line).get("label")} for (name, line), out in pairs]


def macro_f1(questions: list[Post]) -> float:
    def f1(label: str, route: str) -> float:
        hits = [(post["label"] == label, post["route"] == route) for post in questions]
        return 2 * sum(map(all, hits)) / sum(map(sum, hits))

    return mean([f1("subjective", "users"), f1("objective", "factual_qa")])


def calibration_error(questions: list[Post]) -> float:
    gaps: dict[int, float] = defaultdict(float)
    for post in questions:
        place = min(int(post["p_subjective"] * CALIBRATION_BINS), CALIBRATION_BINS - 1)
        gaps[place] += post["p_subjective"] - (post["label"] == "subjective")
    return sum(map(abs, gaps.values())) / len(questions)


def count(posts: list[Post], field: str, value: str) -> str:
    return f"{sum(post.get(field) == value for post in posts)} of {len(posts)}"


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    parser.add_argument("gathered", type=Path)
    parser.add_argument("--askroute", type=Path, default=Path(__file__).parents[2] / "target/release/askroute")
    arguments, options = parser.parse_known_args()
    for tier in ([], ["--fast"]):
        posts = classify(arguments.askroute, arguments.gathered, options + tier)
        print(f"\n| {' '.join(['classify', *tier])} | Macro-F1 | By set | Calibration error | Reviewed ", end="")
        print("| Opinions to the bot | Taken to ask nothing | Non-questions to the bot |\n" + "|---" * 8 + "|")
        for group, names in GROUPS.items():
            own = [post for post in posts if post["set"] in names]
            questions = [post for post in own if post["label"]]
            scores = {name: macro_f1([post for post in questions if post["set"] == name]) for name in names}
            cells = [
                group,
                f"{mean(scores.values()):.3f}",
                ", ".join(f"{name} {score:.3f}" for name, score in scores.items()),
                f"{calibration_error(questions):.3f}",
                count(own, "second_opinion", "given"),
                count([post for post in questions if post["label"] == "subjective"], "route", "factual_qa"),
                count(questions, "reason", "no_question"),
                count([post for post in own if not post["label"]], "route", "factual_qa"),
            ]
            print("| " + " | ".join(cells) + " |")


if __name__ == "__main__":
    main()
