"""Turns an archive of threads into streams that have gone wrong."""

import json
import random
from collections.abc import Iterator
from typing import Any

Thread = dict[str, Any]
Event = dict[str, Any]

LINK = "https://reference.example/page"
TIME = "2000-01-01T00:00:00Z"


def events(thread: Thread) -> Iterator[Event]:
    """The events of one whole thread."""
    common = {"question_id": thread["id"], "community": thread.get("community"), "occurred_at": TIME}
    fields = {field: thread.get(field) for field in ("title", "body", "body_format", "category", "tags")}
    yield {"type": "question", **common, **fields}
    best = None
    for number, answer in enumerate(thread.get("answers", [])):
        best = number if answer.get("accepted") else best
        fields = {"body": answer.get("body"), "likes": answer.get("score"), "sources": answer.get("sources")}
        yield {"type": "answer", **common, "answer_id": number, "body_format": thread.get("body_format"), **fields}
    yield {"type": "resolved", **common, "best_answer_id": best}


def lines(threads: Iterator[Thread]) -> Iterator[str]:
    return (json.dumps(event) + "\n" for thread in threads for event in events(thread))


def flood(archive: list[Thread], size: int, fault: str) -> Iterator[Thread]:
    """New threads with bad signals. Each loses a tenth of its words, so that none is dropped as a copy."""
    chance = random.Random(0)
    for number in range(size):
        thread = chance.choice(archive)
        body = " ".join(word for word in thread.get("body", "").split(" ") if chance.random() > 0.1)
        title = f"{thread['title']} {chance.choice(archive)['title'].split()[-1]}"
        answers = thread.get("answers") or [{}]
        if fault == "flipped":
            count = max(1, 7 - len(answers))
            sourced = not any("://" in answer.get("body", "") for answer in answers[:1])
            poll = "discussion" not in thread.get("tags", []) and len(answers) < 2
        else:
            subjective = fault == "all subjective"
            count, sourced, poll = (8 if subjective else 1), not subjective, subjective
        texts = [answer.get("body", "")[:700].replace("://", " ") for answer in answers]
        yield {
            **thread,
            "id": f"flood:{number}",
            "title": title,
            "body": body,
            "tags": ["poll"] if poll else [],
            "answers": [
                {"body": texts[place % len(texts)], "score": 3, "sources": [LINK] if sourced else []}
                for place in range(count)
            ],
        }


def shaped(thread: Thread, route: str) -> Thread:
    """A bot that is not marked `automated` replies once with a link, or routed users reply three times more."""
    if route == "factual_qa":
        return {**thread, "answers": [{"body": f"The reference answers this: {LINK}", "score": 3}]}
    replies = [{"body": "I would say that it depends on what you like.", "score": 1}] * 3
    return {**thread, "answers": thread.get("answers", []) + replies}
