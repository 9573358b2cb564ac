"""The archives, as threads and as events."""

import gzip
import random
import subprocess
from collections.abc import Iterable, Iterator
from functools import cache
from pathlib import Path
from typing import Any, NamedTuple

import orjson

from benches.harness.bench import Bench

Json = dict[str, Any]
# askroute reads all digits alike, so only letters make a title new.
DIGITS_TO_LETTERS = str.maketrans("0123456789", "abcdefghij")


class Event(NamedTuple):
    kind: str
    thread: str
    value: bytes


@cache
def threads(data: Path, archive: str, folder: str = "archives") -> list[Json]:
    with gzip.open(data / folder / f"{archive}.jsonl.gz") as lines:
        return [orjson.loads(line) for line in lines]


def cycled(items: list[Json], count: int) -> Iterator[Json]:
    """Goes round the archive as often as it takes, under new ids and with the lap's number in each title."""
    for index in range(count):
        lap, place = divmod(index, len(items))
        yield items[place] | {
            "id": str(index),
            "title": f"{str(lap).translate(DIGITS_TO_LETTERS)} {items[place].get('title', '')}",
        }


def write(path: Path, items: Iterable[Json]) -> Path:
    with path.open("wb") as out:
        out.writelines(orjson.dumps(item) + b"\n" for item in items)
    return path


def event(thread: str, kind: str, **fields: object) -> Event:
    return Event(kind, thread, orjson.dumps({"type": kind, "question_id": thread, **fields}))


def replay(bench: Bench, thread_count: int) -> list[Event]:
    return imported(bench, threads(bench.data, "stackexchange")[:thread_count])


def imported(bench: Bench, items: Iterable[Json]) -> list[Event]:
    """Threads as `askroute import` gives them: questions, answers, likes and resolutions in time order."""
    file = write(bench.work / "replay.jsonl", items)
    lines = subprocess.check_output([bench.programs["askroute"], "import", file, "--as-live"]).splitlines()
    return [Event(fields["type"], fields["question_id"], line) for line in lines for fields in [orjson.loads(line)]]


def renamed(events: list[Event], prefix: str) -> list[Event]:
    """New ids, and new titles too, since the learner treats a question that it has seen before as a repeat."""

    def prefixed(value: bytes, field: bytes, text: str) -> bytes:
        return value.replace(b'"%b":"' % field, b'"%b":"%b' % (field, text.encode()), 1)

    word = prefix.translate(DIGITS_TO_LETTERS)
    return [
        Event(kind, prefix + thread, prefixed(prefixed(value, b"question_id", prefix), b"title", word))
        for kind, thread, value in events
    ]


def question(thread: Json) -> Event:
    fields = {name: thread.get(name) for name in ("title", "body", "body_format", "tags")}
    return event(thread["id"], "question", **fields)


def open_threads(items: Iterable[Json]) -> Iterator[Event]:
    """Each thread's question and answers, and no resolution."""
    for thread in items:
        yield question(thread)
        for index, answer in enumerate(thread.get("answers", [])):
            fields = {"body": answer["body"], "body_format": thread["body_format"], "likes": answer["score"]}
            yield event(thread["id"], "answer", answer_id=str(index), **fields)


def random_updates(archive: list[Json], thread_count: int, count: int, seed: int) -> Iterator[Event]:
    """New totals of likes for answers of `open_threads`, on threads drawn evenly. Each total is higher than the last."""
    draw, totals = random.Random(seed), iter(range(seed * count + 1000, (seed + 1) * count + 1000))
    while True:
        thread = draw.randrange(thread_count)
        if answers := archive[thread % len(archive)].get("answers"):
            if (likes := next(totals, None)) is None:
                return
            yield event(str(thread), "answer", answer_id=str(draw.randrange(len(answers))), likes=likes)
