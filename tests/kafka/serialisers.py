"""Turns JSON Lines into records with confluent-kafka's own serialisers, and prints each in hexadecimal.

    scripts/connectors python tests/kafka/serialisers.py REGISTRY TOPIC SCHEMA [MESSAGE]

SCHEMA is an .avsc, .proto or .json file. MESSAGE names a Protobuf message, such as `Outer.Inner`.
"""

import importlib
import json
import sys
import tempfile
from collections.abc import Callable
from datetime import datetime
from functools import reduce
from pathlib import Path
from typing import Any

from confluent_kafka.schema_registry import SchemaRegistryClient
from confluent_kafka.serialization import MessageField, SerializationContext

Serialiser = Callable[[dict[str, Any], SerializationContext], bytes]


def avro(registry: SchemaRegistryClient, schema: Path) -> Serialiser:
    from confluent_kafka.schema_registry.avro import AvroSerializer

    def with_times(record: dict[str, Any], _: SerializationContext) -> dict[str, Any]:
        return record | {name: datetime.fromisoformat(record[name]) for name in record if name.endswith("_at")}

    return AvroSerializer(registry, schema.read_text(), with_times)


def protobuf(registry: SchemaRegistryClient, schema: Path, message: str = "Event") -> Serialiser:
    from confluent_kafka.schema_registry.protobuf import ProtobufSerializer
    from google.protobuf.json_format import ParseDict
    from grpc_tools import protoc

    with tempfile.TemporaryDirectory() as generated:
        folders = [f"-I{schema.parent}", f"-I{Path(protoc.__file__).parent / '_proto'}", f"--python_out={generated}"]
        if protoc.main(["protoc", *folders, *map(str, schema.parent.glob("*.proto"))]):
            raise SystemExit(f"cannot compile {schema}")
        sys.path.append(generated)
        kind: Any = reduce(getattr, message.split("."), importlib.import_module(f"{schema.stem}_pb2"))
    serialiser = ProtobufSerializer(kind, registry)
    return lambda record, context: serialiser(ParseDict(record, kind()), context)


def json_schema(registry: SchemaRegistryClient, schema: Path) -> Serialiser:
    from confluent_kafka.schema_registry.json_schema import JSONSerializer

    return JSONSerializer(schema.read_text(), registry)


def main(url: str, topic: str, schema: str, *message: str) -> None:
    formats: dict[str, Callable[..., Serialiser]] = {".avsc": avro, ".proto": protobuf, ".json": json_schema}
    serialise = formats[Path(schema).suffix](SchemaRegistryClient({"url": url}), Path(schema), *message)
    context = SerializationContext(topic, MessageField.VALUE)
    for line in sys.stdin:
        print(serialise(json.loads(line), context).hex())


if __name__ == "__main__":
    main(*sys.argv[1:])
