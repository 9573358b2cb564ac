"""The peer on Quix Streams: the same job as StreamsJob.java.

quix_job.py BROKERS PREFIX STATE_DIR COMMIT_SECONDS
"""

import math
import random
import re
import sys
from itertools import pairwise
from typing import Any

from quixstreams import Application, State
from quixstreams.state.rocksdb import RocksDBOptions

MASK = (1 << 20) - 1
WEIGHTS = [random.gauss(0, 1) for _ in range(MASK + 1)]
TAG = re.compile(rb"<[^>]*>")
FOLD = bytes(c if c > 127 or chr(c).isalnum() else 32 for c in range(256)).lower()
BLANK = {"question": None, "sum": 0.0, "answers": 0, "likes": 0, "resolved": False, "last": (0, "", 0.0)}


def score(text: str) -> float:
    words = TAG.sub(b" ", text.encode()).translate(FOLD).split()
    grams = [*words, *pairwise(words)]
    return sum([WEIGHTS[hash(gram) & MASK] for gram in grams]) / math.sqrt(len(grams) + 1)


def add_answer(thread: dict[str, Any], event: dict[str, Any], state: State) -> None:
    key = f"answer/{event['answer_id']}"
    stored = state.get(key)
    thread["answers"] += stored is None
    old_score, old_likes = stored or (0.0, 0)
    new_score, likes = old_score, event.get("likes", old_likes)
    if "body" in event:
        new_score = score(event["body"])
        state.set(f"{key}/text", event["body"])
    thread["sum"] += new_score - old_score
    thread["likes"] += likes - old_likes
    state.set(key, (new_score, likes))


def revise(thread: dict[str, Any], question_id: str) -> dict[str, Any] | None:
    if thread["question"] is None:
        return None
    log_odds = thread["question"] + thread["sum"] / max(thread["answers"], 1)
    p = 1 / (1 + math.exp(-log_odds - 0.1 * math.log1p(max(thread["likes"], 0))))
    stage = "resolved" if thread["resolved"] else "answers" if thread["answers"] else "question"
    revision, last_stage, last_p = thread["last"]
    if stage == last_stage and abs(p - last_p) < 0.05:
        return None
    thread["last"] = (revision + 1, stage, p)
    route = "users" if p >= 0.5 else "factual_qa"
    return {"question_id": question_id, "revision": revision + 1, "stage": stage, "p_subjective": p, "route": route}


def handle(event: dict[str, Any], state: State) -> list[dict[str, Any]]:
    thread = state.get("summary") or BLANK.copy()
    match event["type"]:
        case "question":
            text = f"{event.get('title', '')}\n{event.get('body', '')}"
            thread["question"] = score(text)
            state.set("text", text)
        case "answer":
            add_answer(thread, event, state)
        case "resolved":
            thread["resolved"] = True
    decision = revise(thread, event["question_id"])
    state.set("summary", thread)
    return [decision] if decision else []


def main(brokers: str, prefix: str, state_dir: str, commit_seconds: str) -> None:
    app = Application(
        brokers,
        consumer_group=prefix,
        processing_guarantee="exactly-once",
        auto_offset_reset="earliest",
        commit_interval=float(commit_seconds),
        consumer_poll_timeout=0.05,
        consumer_extra_config={"fetch.queue.backoff.ms": 5, "fetch.wait.max.ms": 100},
        producer_extra_config={"linger.ms": 50, "partitioner": "murmur2"},
        state_dir=state_dir,
        rocksdb_options=RocksDBOptions(use_fsync=False),
        loglevel="WARNING",
    )
    events, decisions = app.topic(f"{prefix}.questions"), app.topic(f"{prefix}.decisions")
    app.dataframe(events).apply(handle, stateful=True, expand=True).to_topic(decisions)
    app.run()


if __name__ == "__main__":
    main(*sys.argv[1:])
