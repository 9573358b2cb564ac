#!/usr/bin/env python3
"""Publishes a question, and prints its record from whichever route topic gets it.

pip install confluent-kafka
examples/clients/client.py [BROKERS [TOPIC_PREFIX]]
"""

import json
import sys
import time
import uuid
from contextlib import closing

from confluent_kafka import Consumer, KafkaError, Producer


def publish(brokers: str, prefix: str, event: dict[str, str]) -> None:
    producer = Producer(
        {
            "bootstrap.servers": brokers,
            "enable.idempotence": True,
            "message.timeout.ms": 30_000,
            # Any partitioner works. With Java's, askroute need not forward the event.
            "partitioner": "murmur2_random",
        }
    )
    errors: list[KafkaError | None] = []
    producer.produce(
        f"{prefix}.questions",
        key=event["question_id"],
        value=json.dumps(event),
        on_delivery=lambda error, _message: errors.append(error),
    )
    producer.flush()
    if errors[0] is not None:
        sys.exit(f"The event was not published: {errors[0]}")


def await_route(brokers: str, prefix: str, question_id: str) -> dict[str, object]:
    consumer = Consumer(
        {
            "bootstrap.servers": brokers,
            # A service would keep one group name, and so go on from where it stopped.
            "group.id": question_id,
            "auto.offset.reset": "earliest",
            # askroute writes in transactions. Without this, aborted decisions show too.
            "isolation.level": "read_committed",
        }
    )
    with closing(consumer):
        consumer.subscribe([f"{prefix}.route.users", f"{prefix}.route.factual-qa"])
        deadline = time.monotonic() + 60
        while time.monotonic() < deadline:
            message = consumer.poll(1)
            if message is not None and message.error():
                sys.exit(f"Cannot read the routes: {message.error()}")
            if message is not None and message.key() == question_id.encode():
                work: dict[str, object] = json.loads(message.value() or "")
                return work
    sys.exit("No route came within a minute. Is askroute running?")


def main(brokers: str = "127.0.0.1:9092", prefix: str = "askroute") -> None:
    question_id = f"python-{uuid.uuid4()}"
    title = "What is the capital of Iceland?"
    event = {"type": "question", "question_id": question_id, "title": title}
    publish(brokers, prefix, event)
    print(json.dumps(await_route(brokers, prefix, question_id)))


if __name__ == "__main__":
    main(*sys.argv[1:])
