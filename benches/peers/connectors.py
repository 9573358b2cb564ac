"""The ways in for a platform that writes no code: other formats, a database, webhooks and import."""

import asyncio
import hmac
import re
import socket
import subprocess
import tempfile
import time
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from pathlib import Path

import orjson
from confluent_kafka import OFFSET_BEGINNING, Consumer, Producer, TopicPartition

from benches.harness import corpus, jobs
from benches.harness.bench import ROOT, Bench, check, percentile, ratios, row, table
from benches.harness.broker import PARTITIONS, Topics, pipe, running_broker, wait_until
from benches.harness.corpus import Event, Json
from benches.peers.streaming import ARCHIVE_THREADS, check_output

CONNECTORS, EXAMPLES = ROOT / "scripts/connectors", ROOT / "examples/mappings"
PLAIN = "JSON"
# Each round replaces it with other letters of the same number, which keeps a binary record valid.
ROUND = "roundmark"
INSERTS, INSERT_PAUSE_SECONDS = 300, 0.02
WEBHOOKS, SENDERS, SECRET = 20_000, 64, "bench"

COLUMNS = {"type": "kind", "question_id": "thread", "answer_id": "reply", "body": "text", "occurred_at": "at"}
MAPPING = """
if .kind == "question" then
  {type: "question", question_id: .thread, title, body: .text, body_format, tags, created_at, occurred_at: .at}
elif .kind == "answer" then
  {type: "answer", question_id: .thread, answer_id: .reply, body: .text, body_format, likes, occurred_at: .at}
else
  {type: "resolved", question_id: .thread, best_answer_id, occurred_at: .at}
end
"""
# What Debezium adds to each row of PostgreSQL's.
TIMES = {"ts_ms": 1714557600000, "ts_us": 1714557600000000, "ts_ns": 1714557600000000000}
SOURCE = {"version": "3.7.1.Final", "connector": "postgresql", "name": "shop", "snapshot": "false", "db": "postgres"}
SOURCE_PLACE = {"sequence": '["26614296","26614352"]', "schema": "public", "table": "posts", "txId": 7, "lsn": 26614352}
ENVELOPE = {"before": None, "source": SOURCE | SOURCE_PLACE | TIMES, "transaction": None, "op": "c"} | TIMES


@contextmanager
def service(kind: str, *arguments: object) -> Iterator[int]:
    """One of scripts/connectors' servers, and its port. PostgreSQL's user could not enter the run's own folder."""
    with socket.create_server(("127.0.0.1", 0)) as free:
        port = free.getsockname()[1]
    with tempfile.TemporaryDirectory() as folder, Path(folder, "log").open("w+b") as log:
        command = [str(each) for each in (CONNECTORS, kind, folder, port, *arguments)]
        with subprocess.Popen(command, stdout=log, stderr=log) as process:

            def is_listening() -> bool:
                check(process.poll() is None, f"{kind} ended early:\n{Path(log.name).read_text()[-4000:]}")
                with suppress(OSError), socket.create_connection(("127.0.0.1", port)):
                    return True
                return False

            try:
                wait_until(is_listening, kind)
                yield port
            finally:
                process.terminate()


def api(port: int) -> str:
    return f"http://127.0.0.1:{port}/apis/ccompat/v6"


def reading(bench: Bench, name: str, topic: str, source: str, registry: int) -> jobs.Job:
    """askroute with one more input topic. Without `source`, that holds our events as JSON."""
    config = bench.work / f"{name}.toml"
    inputs = f"sources = [{{topic = '.{topic}', {source}}}]" if source else f"inputs = ['.questions', '.{topic}']"
    config.write_text(f"topics.{inputs}\nregistry.url = '{api(registry)}'")
    return jobs.askroute(name, [jobs.FAST, f"--config={config}"])


def serialised(events: list[Event], schema: str, registry: int) -> list[bytes]:
    script = [CONNECTORS, "python", ROOT / "tests/kafka/serialisers.py"]
    command = [*map(str, script), api(registry), schema, f"{ROOT}/docs/schemas/{schema}"]
    lines = subprocess.check_output(command, input=b"\n".join(event.value for event in events), stderr=subprocess.PIPE)
    return list(map(bytes.fromhex, lines.decode().splitlines()))


def formats(bench: Bench) -> None:
    events = corpus.renamed(corpus.replay(bench, bench.sized(ARCHIVE_THREADS)), ROUND)
    rows = [{COLUMNS.get(name, name): value for name, value in orjson.loads(each.value).items()} for each in events]
    (mapping := bench.work / "rows.jq").write_text(MAPPING)
    # askroute takes a shortcut through simple programs, and this pipe rules that out.
    (interpreted := bench.work / "interpreted.jq").write_text(f"{MAPPING} | .")
    mapped, rates = f"mapping = '{mapping}'", {}
    title = f"A backlog of the same {len(events):,} events in each format; the median round"
    table(title, ["Format", "Bytes", "Events per CPU-s", "CPU s", "Wall s", "Broker CPU s"])
    with service("registry") as registry, running_broker(bench) as broker:
        inputs = {
            PLAIN: ("", lambda: [event.value for event in events]),
            "Avro": ("registry = true", lambda: serialised(events, "event.avsc", registry)),
            "Protobuf": ("registry = true", lambda: serialised(events, "event.proto", registry)),
            "Mapped rows": (mapped, lambda: list(map(orjson.dumps, rows))),
            "Mapped changes": (mapped, lambda: [orjson.dumps(ENVELOPE | {"after": each}) for each in rows]),
            "Interpreted rows": (f"mapping = '{interpreted}'", lambda: list(map(orjson.dumps, rows))),
        }
        contenders = [reading(bench, name, "rows", source, registry) for name, (source, _) in inputs.items()]
        for instance in jobs.each_running(bench, broker, contenders):
            name, values = instance.job.name, inputs[instance.job.name][1]()
            instance.wait_until_ready()
            # The first round is a warm-up.
            costs = [drain(instance, events, values, number) for number in range(1 + bench.rounds)][1:]
            check_output(instance, events * (1 + bench.rounds))
            cost = sorted(costs)[len(costs) // 2]
            rates[name] = len(events) / cost.cpu
            row(name, sum(map(len, values)) // len(values), rates[name], *cost)
    for name in sorted(rates.keys() - {PLAIN}):
        ratios(rates, "Events per CPU-second", {PLAIN: "0.7"}, name)


def drain(instance: jobs.Instance, events: list[Event], values: list[bytes], number: int) -> jobs.Cost:
    """As `Instance.drain`, whose loader takes only lines of text."""
    topics, mark = instance.topics, f"{number:0{len(ROUND)}}".translate(corpus.DIGITS_TO_LETTERS)
    topics.inputs = [TopicPartition(f"{topics.prefix}.rows", partition) for partition in range(PARTITIONS)]
    tuning = {"partitioner": "murmur2_random", "batch.size": 65536, "linger.ms": 20, "queue.buffering.max.messages": 0}
    producer = Producer({"bootstrap.servers": topics.broker.address, "transactional.id": "formats"} | tuning)
    producer.init_transactions()
    producer.begin_transaction()
    for event, value in zip(events, values, strict=True):
        key = event.thread.replace(ROUND, mark)
        producer.produce(topics.inputs[0].topic, value.replace(ROUND.encode(), mark.encode()), key)
    producer.flush()
    costs: list[jobs.Cost] = []
    ends = [end + 1 for end in topics.ends()]
    with instance.timed(costs):
        producer.commit_transaction()
        instance.wait_until(lambda: topics.has_committed(ends), "to commit its input")
    return costs[0]


def database(bench: Bench) -> None:
    titles = [each["title"] for each in corpus.threads(bench.data, "stackexchange")[: 2 * bench.sized(INSERTS)]]
    table("From sending an INSERT to seeing its route record, one at a time", ["Format", "Rows", "p50 ms", "p99 ms"])
    with service("registry") as registry, running_broker(bench) as broker:
        source = f"mapping = '{EXAMPLES}/questions.jq', registry = true"
        contenders = [reading(bench, name, "public.questions", source, registry) for name in (PLAIN, "Avro")]
        for instance in jobs.each_running(bench, broker, contenders):
            instance.wait_until_ready()
            with service("postgres") as postgres:
                psql = create_tables(postgres)
                text = (EXAMPLES / "connector.properties").read_text().replace("5432", str(postgres))
                if instance.job.name != PLAIN:
                    text += (EXAMPLES / "avro.properties").read_text().replace("8080", str(registry))
                (connector := bench.work / "connector").write_text(f"{text}topic.prefix={instance.topics.prefix}")
                with service("connect", broker.address, connector):
                    # The first half is a warm-up.
                    delays = list(insert_delays_ms(instance.topics, psql, titles))[len(titles) // 2 :]
            row(instance.job.name, len(delays), percentile(delays, 0.5), percentile(delays, 0.99))


def create_tables(port: int) -> list[str]:
    """Gives the command that connects to them."""
    psql = ["psql", "--no-psqlrc", "--quiet", f"postgresql://postgres@127.0.0.1:{port}/postgres"]
    command = [*psql, f"--file={EXAMPLES}/tables.sql"]
    wait_until(lambda: subprocess.run(command, capture_output=True, check=False).returncode == 0, "PostgreSQL")
    return psql


def insert_delays_ms(topics: Topics, psql: list[str], titles: list[str]) -> Iterator[float]:
    routes = Consumer({"bootstrap.servers": topics.broker.address, "group.id": "routes", "fetch.wait.max.ms": 100})
    routes.assign(
        [TopicPartition(f"{topics.prefix}.route.{to}", 0, OFFSET_BEGINNING) for to in ("users", "factual-qa")]
    )
    with subprocess.Popen(psql, stdin=subprocess.PIPE, bufsize=0) as session:
        for number, title in enumerate(titles, 1):
            quoted, started = title.replace("'", "''"), time.monotonic()
            pipe(session.stdin).write(f"INSERT INTO questions VALUES ({number}, '{quoted}');\n".encode())
            record = routes.poll(120)
            yield (time.monotonic() - started) * 1000
            check(record is not None and b'"question_id":"%d"' % number in record.value(), f"{number} was not routed")
            time.sleep(INSERT_PAUSE_SECONDS)
    routes.close()


def webhooks(bench: Bench) -> None:
    native = bench.data / "native"
    discussion = orjson.loads((native / "github/discussion/created.payload.json").read_bytes())
    topic = orjson.loads((native / "discourse/urho3d-3979-solved.json").read_bytes())
    post = topic["post_stream"]["posts"][1] | {
        "topic_archetype": "regular",
        "category_id": 1,
        "reaction_users_count": 1,
    }
    kinds = {
        "discussion": lambda number: discussion | {"discussion": discussion["discussion"] | {"id": number}},
        "post_created": lambda number: {"post": post | {"topic_id": number}},
        "post_liked": lambda number: {"like": {"post": post | {"topic_id": number}}},
    }
    settings = [f"--set=webhooks.{each}" for each in ("discourse.categories=1", f"discourse.secret={SECRET}")]

    def command(topics: Topics, _: Path) -> list[str]:
        start = [str(bench.programs["askroute"]), "webhooks", "--listen", "127.0.0.1:0", *topics.options()]
        return [*start, *settings, f"--set=webhooks.github.secret={SECRET}"]

    table(f"Signed webhooks over {SENDERS} connections (target: 2,000 a second)", ["Event", "Bytes", "Per s", "CPU s"])
    with running_broker(bench) as broker:
        for instance in jobs.each_running(bench, broker, [jobs.Job(name, command) for name in kinds]):
            name, count = instance.job.name, bench.sized(WEBHOOKS)
            requests = [request(name, number, kinds[name](number)) for number in range(1, 1 + 2 * count)]
            instance.wait_until_ready()
            costs: list[jobs.Cost] = []
            # The first half is a warm-up.
            for half in (requests[:count], requests[count:]):
                with instance.timed(costs):
                    asyncio.run(deliver(instance.address(), half))
            check(sum(instance.topics.ends()) == len(requests), "Kafka does not hold one event for each webhook")
            row(name, len(requests[0]), count / costs[1].wall, costs[1].cpu)


def request(event: str, number: int, payload: Json) -> bytes:
    body = orjson.dumps(payload)
    signature = f"sha256={hmac.new(SECRET.encode(), body, 'sha256').hexdigest()}"
    if event == "discussion":
        head = ["POST /github HTTP/1.1", f"X-GitHub-Event: {event}", f"X-Hub-Signature-256: {signature}"]
    else:
        fields = {"": event, "-Id": number, "-Signature": signature}
        head = ["POST /discourse HTTP/1.1", *(f"X-Discourse-Event{name}: {value}" for name, value in fields.items())]
    return "\r\n".join([*head, "Host: bench", f"Content-Length: {len(body)}", "", ""]).encode() + body


async def deliver(address: str, requests: list[bytes]) -> None:
    async def send(share: list[bytes]) -> None:
        reader, writer = await asyncio.open_connection(*address.split(":"))
        for each in share:
            writer.write(each)
            reply = await reader.readuntil(b"}")
            check(reply.endswith(b'{"events":1}'), f"a webhook got {reply!r}")
        writer.close()

    await asyncio.gather(*(send(requests[first::SENDERS]) for first in range(SENDERS)))


def importing(bench: Bench) -> None:
    archive, peaks = corpus.threads(bench.data, "stackexchange"), {}
    table("import of the Stack Exchange archive", ["Input", "Events", "Peak MiB", "Wall s"])
    for name, factor in {"once": 1, "ten times": 10}.items():
        file = corpus.write(bench.work / "threads.jsonl", corpus.cycled(archive, bench.sized(len(archive)) * factor))
        events, started = 0, time.monotonic()
        with subprocess.Popen([bench.programs["askroute"], "import", file], stdout=subprocess.PIPE) as process:
            # The peak that waiting for a child reports would include this process's own.
            while chunk := pipe(process.stdout).read(1 << 16):
                events += chunk.count(b"\n")
                for kib in re.findall(r"VmHWM:\s*(\d+)", Path(f"/proc/{process.pid}/status").read_text()):
                    peaks[name] = int(kib) / 1024
        check(process.returncode == 0, "import failed")
        row(name, events, peaks[name], time.monotonic() - started)
    ratios(peaks, "Peak memory of import", {"once": "at most 2"}, "ten times")
