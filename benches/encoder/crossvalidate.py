"""Cross-validates the encoder's recipe in the folds of benches/accuracy/compare.py, and prints a Markdown table.

pip install confluent-kafka scikit-learn; cargo build --release
python benches/encoder/crossvalidate.py DATA WORK
"""

import argparse
import json
import os
import sys
import tempfile
from concurrent.futures import ThreadPoolExecutor
from functools import partial
from pathlib import Path

import numpy as np
import review

sys.path.append(str(Path(__file__).parents[1]))
from accuracy import compare

FIRST_ROUND = ("fresh=true", "epochs=2", "learning_rate=0.001")
SECOND_ROUND = ("epochs=1", "learning_rate=0.0006")
QUESTIONS_PER_SECOND = 100
LABELS = [f"--labels={path}" for path in compare.LABEL_FILES]


def save(path: Path, threads: list[compare.Thread]) -> Path:
    return compare.write(path, [json.dumps(thread) for thread in threads])


def fine_tune(askroute: Path, files: list[Path], output: Path, *settings: str) -> Path:
    if not output.exists():
        flags = [f"--set=encoder.{setting}" for setting in settings]
        compare.run(askroute, "train", "--encoder", *files, *LABELS, *flags, "--output", output)
    return output


def score_fold(askroute: Path, work: Path, threads: list[compare.Thread], fold: int) -> list[compare.Thread]:
    """The fold's questions, with the probabilities from `classify` and `classify --encoder`."""
    inside = [thread for thread in threads if compare.fold_of(thread) == fold]
    test = save(work / f"{fold}.test.jsonl", inside)
    train = save(work / f"{fold}.train.jsonl", [thread for thread in threads if compare.fold_of(thread) != fold])
    files = [train, work / "archives.jsonl"]
    encoder = fine_tune(askroute, files, work / f"{fold}.encoder", f"path={work / 'first.encoder'}", *SECOND_ROUND)
    fast = work / f"{fold}.askroute"
    compare.run(askroute, "train", "--from-scratch", *files, *LABELS, "--output", fast)
    scored = [dict(thread) for thread in inside]
    for name, flags in ("fast", []), ("encoder", ["--encoder", f"--set=encoder.path={encoder}"]):
        for row, line in zip(scored, compare.run(askroute, "classify", test, "--model", fast, *flags), strict=True):
            row[name] = json.loads(line)["p_subjective"]
    return scored


def route_fold(askroute: Path, address: str, state: Path, models: Path, scored: list[compare.Thread]) -> None:
    """Adds what the daemon ends with when review is on."""
    with review.daemon(
        askroute, address, state, True, f"model.path={models}.askroute", f"encoder.path={models}.encoder"
    ):
        platform = review.Platform(address, state.name)
        platform.ask({str(index): thread for index, thread in enumerate(scored)}, QUESTIONS_PER_SECOND)
        platform.close()
    for index, row in enumerate(scored):
        first, last = (platform.decisions[str(index)][at] for at in (0, -1))
        # The margin can keep a route that the probability has left, and the route is what counts.
        p_routed = max(last["p_subjective"], 0.5) if last["route"] == "users" else min(last["p_subjective"], 0.4999)
        row |= {"reviewed": first["uncertain"], "daemon": p_routed}


def report(scored: list[compare.Thread]) -> None:
    fast, encoder, daemon, reviewed = (
        np.array([row[name] for row in scored]) for name in ("fast", "encoder", "daemon", "reviewed")
    )
    results = {
        "`classify`": fast,
        f"The daemon, {reviewed.mean():.0%} reviewed": daemon,
        "`classify --encoder`": encoder,
    }
    compare.print_table("Macro-F1", scored, results)


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    parser.add_argument("data", type=Path, help="the folder that docs/model-card.md describes")
    parser.add_argument("work", type=Path, help="a folder for the models. Encoders in it are reused.")
    parser.add_argument("--askroute", type=Path, default=compare.ROOT / "target/release/askroute", help="the binary")
    parser.add_argument("--jobs", type=int, default=os.cpu_count(), help="folds to train at once")
    arguments = parser.parse_args()
    askroute, work = arguments.askroute, arguments.work
    work.mkdir(parents=True, exist_ok=True)
    threads = compare.read_sets(arguments.data)
    # Every fold starts from the same first round, so it must not see reposts of the labelled questions.
    labelled = {thread["words"] for thread in threads}
    archives = [thread for thread in compare.read_archives(arguments.data) if thread["words"] not in labelled]
    fine_tune(askroute, [save(work / "archives.jsonl", archives)], work / "first.encoder", *FIRST_ROUND)
    with ThreadPoolExecutor(arguments.jobs) as pool:
        folds = list(pool.map(partial(score_fold, askroute, work, threads), range(compare.FOLDS)))
    with tempfile.TemporaryDirectory() as folder, review.broker(Path(folder)) as address:
        for fold, scored in enumerate(folds):
            route_fold(askroute, address, Path(folder, f"fold{fold}"), work / str(fold), scored)
    report([row for scored in folds for row in scored])


if __name__ == "__main__":
    main()
