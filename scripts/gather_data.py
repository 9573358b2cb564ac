#!/usr/bin/env python3
"""Joins the labels in models/ to the public posts in DATA, as the training scripts read them.

    scripts/gather_data.py DATA OUT

OUT/{train,dev}/{english,other}/SET.jsonl   labelled threads, with ids that are unique over all sets
OUT/{train,dev}.labels.tsv                  their labels, with certainty and `no_question`
OUT/unlabelled/SET.jsonl                    the other English threads, for the encoder to label
"""

import csv
import gzip
import json
import sys
from collections import defaultdict
from collections.abc import Iterator
from pathlib import Path
from typing import Any

Thread = dict[str, Any]

MODELS = Path(__file__).resolve().parent.parent / "models"
LABELLED = ["semeval", "quest", "nfcats", "yahoo", "stackexchange", "reddit"]
ARCHIVES = ["stackexchange", "reddit", "yahoo"]
FIELDS = ["id", "title", "body", "body_format", "category", "tags", "label", "answers"]
ANSWER_FIELDS = ["id", "body", "score", "accepted", "created_at"]
# The last rows, since neighbours may tell one story in several languages.
WRITTEN_DEV_SHARE = 0.08


def threads(path: Path) -> Iterator[Thread]:
    with (gzip.open if path.suffix == ".gz" else open)(path, "rt", encoding="utf-8") as lines:
        yield from map(json.loads, lines)


def rows(path: Path) -> list[dict[str, str]]:
    with path.open(encoding="utf-8", newline="") as lines:
        return list(csv.DictReader(lines, delimiter="\t"))


def by_id(path: Path) -> dict[str, dict[str, str]]:
    return {row["id"]: row for row in rows(path)} if path.exists() else {}


class Gathered:
    def __init__(self) -> None:
        self.lines: dict[str, list[str]] = defaultdict(list)

    def add(self, split: str, name: str, thread: Thread, label: dict[str, str] | None) -> None:
        language = "english" if thread.get("lang", "en") == "en" else "other"
        kept = {field: thread[field] for field in FIELDS if field in thread}
        kept["answers"] = [{f: a[f] for f in ANSWER_FIELDS if f in a} for a in kept.get("answers", [])]
        if label:
            self.lines[f"{split}.labels.tsv"].append(f"{kept['id']}\t{label['label']}\t{label['certainty']}")
            # `evaluate` scores a thread by its own label, and leaves out one that has none.
            if split == "dev" and label["label"] != "no_question":
                kept["label"] = label["label"]
        if label or "label" in kept:
            self.lines[f"{split}/{language}/{name}.jsonl"].append(json.dumps(kept, ensure_ascii=False))
        elif language == "english":
            self.lines[f"unlabelled/{name}.jsonl"].append(json.dumps(kept, ensure_ascii=False))

    def write(self, out: Path) -> None:
        for name, lines in self.lines.items():
            header = ["id\tlabel\tcertainty"] if name.endswith(".tsv") else []
            (out / name).parent.mkdir(parents=True, exist_ok=True)
            (out / name).write_text("\n".join(header + lines) + "\n", encoding="utf-8")


def gather(data: Path) -> Gathered:
    gathered = Gathered()
    for name in LABELLED:
        for split in ["train", "dev"]:
            for thread in threads(data / "labelled" / name / f"{split}.jsonl"):
                gathered.add(split, name, thread, None)
    for name in ARCHIVES:
        labels = by_id(MODELS / "labels" / f"{name}.tsv")
        for thread in threads(data / "archives" / f"{name}.jsonl.gz"):
            gathered.add("train", f"{name}-archive", thread, labels.get(thread["id"]))
    for path in sorted((MODELS / "labels" / "dev").glob("*.tsv")):
        dev, labels = by_id(path), by_id(MODELS / "labels" / "platforms" / path.name)
        for thread in threads(data / "platforms" / f"{path.stem}.jsonl.gz"):
            split, label = ("dev", dev[thread["id"]]) if thread["id"] in dev else ("train", labels.get(thread["id"]))
            if not label or label["label"] != "unintelligible":
                gathered.add(split, path.stem, thread | {"id": f"{path.stem}:{thread['id']}"}, label)
    for path in sorted((MODELS / "written").glob("*.tsv")):
        written = rows(path)
        for number, row in enumerate(written, start=1):
            post = {"id": f"{path.stem}:{number}", "lang": row["lang"], "title": row["title"], "body": row["body"]}
            split = "train" if number <= (1 - WRITTEN_DEV_SHARE) * len(written) else "dev"
            gathered.add(split, f"written-{path.stem}", post | {"body_format": "markdown"}, row)
    return gathered


if __name__ == "__main__":
    if len(sys.argv) != 3:
        sys.exit(__doc__)
    gather(Path(sys.argv[1])).write(Path(sys.argv[2]))
