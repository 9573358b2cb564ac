"""`classify --encoder` on one core, beside ONNX Runtime with all-MiniLM-L6-v2 in 8 bits."""

import re
import statistics
import time

import numpy as np
import onnxruntime
import orjson
from huggingface_hub import hf_hub_download
from tokenizers import Tokenizer

from benches.harness import corpus, timing
from benches.harness.bench import Bench, check, progress, ratios, row, table
from benches.harness.corpus import Json

QUESTIONS = 600
SMALL_BASE, ONNX_EXPORT = "sentence-transformers/all-MiniLM-L6-v2", "Xenova/all-MiniLM-L6-v2"
# As many as askroute reads.
MAX_TOKENS = 96
ONNX_BATCH_SIZES = (1, 8, 32)
ONNX, SMALL = "ONNX Runtime, 8 bits", "askroute, small base"


def english_questions(bench: Bench) -> list[Json]:
    """An even sample of the dev sets, without markup, so that both sides read about the same tokens."""
    files = sorted(bench.data.glob("labelled/*/dev.jsonl"))
    threads = [orjson.loads(line) for file in files for line in file.read_bytes().splitlines()]
    questions = [{"title": each["title"], "body": re.sub("<[^>]*>", " ", each.get("body", ""))} for each in threads]
    file = corpus.write(bench.work / "dev.jsonl", questions)
    lines = timing.once(bench, [bench.programs["askroute"], "classify", "--fast", file]).output.read_bytes()
    english = [each for each, line in zip(questions, lines.splitlines()) if b'"unreadable"' not in line]
    count = bench.sized(QUESTIONS)
    return [english[index * len(english) // count] for index in range(count)]


def askroute_rate(bench: Bench, questions: list[Json], *options: str) -> float:
    command = [bench.programs["askroute"], "classify", "--encoder", *options]
    files = [corpus.write(bench.work / f"{count}.jsonl", questions[:count]) for count in (len(questions), 1)]
    took = timing.net(bench, [*command, files[0]], [*command, files[1]])
    check(took.output.read_bytes().count(b'"given"') == len(questions), "the encoder left out questions")
    return (len(questions) - 1) / took.cpu


def onnx_rate(bench: Bench, questions: list[Json]) -> float:
    """In its best batch size. It gets the questions tokenised, sorted by length and padded before the clock starts."""
    tokenizer = Tokenizer.from_file(hf_hub_download(ONNX_EXPORT, "tokenizer.json")).compile()
    texts = (f"{each['title']} {each['body'].removeprefix(each['title'])}" for each in questions)
    tokens = sorted((tokenizer.encode(text, padding=None).ids[:MAX_TOKENS] for text in texts), key=len)
    options = onnxruntime.SessionOptions()
    options.intra_op_num_threads = options.inter_op_num_threads = 1
    session = onnxruntime.InferenceSession(hf_hub_download(ONNX_EXPORT, "onnx/model_quantized.onnx"), options)

    def rate(batch_size: int) -> float:
        batches = []
        for first in range(0, len(tokens), batch_size):
            batch = tokens[first : first + batch_size]
            ids = np.array([each + [0] * (len(batch[-1]) - len(each)) for each in batch], dtype=np.int64)
            batches.append({"input_ids": ids, "attention_mask": np.sign(ids), "token_type_ids": np.zeros_like(ids)})
        session.run(None, batches[-1])
        started = time.process_time()
        for inputs in batches:
            session.run(None, inputs)
        return len(tokens) / (time.process_time() - started)

    progress(f"{statistics.mean(map(len, tokens)):.0f} tokens a question")
    best = max(ONNX_BATCH_SIZES, key=rate)
    return statistics.median(rate(best) for _ in range(bench.rounds))


@timing.on_one_core()
def encoder(bench: Bench) -> None:
    questions = english_questions(bench)
    jobs = {
        "askroute": lambda: askroute_rate(bench, questions),
        SMALL: lambda: askroute_rate(bench, questions, "--set", f"encoder.base={SMALL_BASE}"),
        ONNX: lambda: onnx_rate(bench, questions),
    }
    rates = {name: job() for name, job in jobs.items() if bench.includes(name)}
    table("Encoding English questions, less the start", ["Program", "Questions", "Per CPU-s"])
    for name, rate in rates.items():
        row(name, len(questions), rate)
    ratios(rates, "Encoded questions per CPU-second", {ONNX: "2"})
    ratios(rates, "Encoded questions per CPU-second", {ONNX: "none"}, SMALL)
