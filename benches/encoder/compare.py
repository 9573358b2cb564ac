"""Compares askroute's encoder with Transformers for its outputs, and with ONNX Runtime for its rate on one core.

pip install torch transformers onnxruntime
python benches/encoder/compare.py THREADS.jsonl...
"""

import argparse
import json
import os
import statistics
import subprocess
import tempfile
import time
from pathlib import Path
from typing import Any

import numpy as np
import onnxruntime
import torch
from huggingface_hub import hf_hub_download
from transformers import AutoModel, AutoTokenizer

BASE = "sentence-transformers/all-MiniLM-L6-v2"
ONNX_EXPORT = "Xenova/all-MiniLM-L6-v2"
REFERENCE_FILE = Path(__file__).parents[2] / "tests/encoder/reference.jsonl"
TOLERANCE = 1e-4
ONNX_BATCH_SIZES = (1, 8, 32)


def askroute(job: str, threads: str) -> str:
    command = ["cargo", "bench", "--quiet", "--bench", "encoder", "--", job, threads]
    return subprocess.check_output(command, env=os.environ | {"RAYON_NUM_THREADS": "1"}, text=True)


def reference() -> tuple[Any, Any]:
    torch.set_num_threads(1)
    # askroute reads "[SEP]" in a question as text, which this option asks of the reference too.
    return AutoTokenizer.from_pretrained(BASE, split_special_tokens=True), AutoModel.from_pretrained(BASE).eval()


def first_state(model: torch.nn.Module, tokens: list[int]) -> np.ndarray:
    with torch.inference_mode():
        return model(torch.tensor([tokens])).last_hidden_state[0, 0].numpy()


def outputs_match(rows: list[Any]) -> bool:
    tokenizer, model = reference()
    same_tokens, difference = 0, 0.0
    for row in rows:
        same_tokens += tokenizer.encode(row["text"], add_special_tokens=False, verbose=False) == row["text_tokens"]
        state = first_state(model, row["embedding"]["tokens"])
        difference = max(difference, float(np.abs(state - row["embedding"]["state"]).max()))
    print(f"same tokens: {same_tokens} of {len(rows)} questions")
    print(f"largest difference in any output: {difference:.1e} (tolerance {TOLERANCE:.0e})")
    return same_tokens == len(rows) and difference <= TOLERANCE


def record_reference() -> None:
    """Fills in what Transformers makes of each title in the tests' reference file."""
    tokenizer, model = reference()
    rows = [json.loads(line) for line in REFERENCE_FILE.read_bytes().splitlines()]
    for row in rows:
        row["tokens"] = tokenizer.encode(row["title"])
        row["state"] = [round(float(value), 6) for value in first_state(model, row["tokens"])[:8]]
    REFERENCE_FILE.write_text("".join(json.dumps(row) + "\n" for row in rows))


def onnx_rate(session: onnxruntime.InferenceSession, questions: list[list[int]], batch_size: int) -> float:
    """It gets the questions tokenised, sorted by length and padded before the clock starts."""
    questions = sorted(questions, key=len)
    batches = []
    for first in range(0, len(questions), batch_size):
        batch = questions[first : first + batch_size]
        ids = np.array([tokens + [0] * (len(batch[-1]) - len(tokens)) for tokens in batch], dtype=np.int64)
        batches.append({"input_ids": ids, "attention_mask": np.sign(ids), "token_type_ids": np.zeros_like(ids)})
    session.run(None, batches[-1])
    start = time.perf_counter()
    for inputs in batches:
        session.run(None, inputs)
    return len(questions) / (time.perf_counter() - start)


def compare_rates(threads: str, questions: list[list[int]], rounds: int) -> None:
    options = onnxruntime.SessionOptions()
    options.intra_op_num_threads = options.inter_op_num_threads = 1
    session = onnxruntime.InferenceSession(hf_hub_download(ONNX_EXPORT, "onnx/model.onnx"), options)
    print(f"{statistics.mean(map(len, questions)):.0f} tokens a question; ONNX Runtime {onnxruntime.__version__}")
    ratios = []
    for _ in range(rounds):
        ours = float(askroute("time", threads))
        theirs, batch_size = max((onnx_rate(session, questions, size), size) for size in ONNX_BATCH_SIZES)
        ratios.append(ours / theirs)
        print(f"questions a second: askroute {ours:.1f}, ONNX Runtime {theirs:.1f} (best in batches of {batch_size})")
    print(f"median ratio: {statistics.median(ratios):.2f}")


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    parser.add_argument("files", nargs="*", type=Path, help="threads as JSON Lines")
    parser.add_argument("--each", type=int, default=50, help="questions to take from each file")
    parser.add_argument("--rounds", type=int, default=5, help="timings of each side, taken in turn")
    parser.add_argument("--record", action="store_true", help=f"only refresh {REFERENCE_FILE.name}")
    arguments = parser.parse_args()
    if arguments.record:
        return record_reference()
    if not arguments.files:
        parser.error("name at least one threads file")
    with tempfile.NamedTemporaryFile(suffix=".jsonl") as sample:
        for path in arguments.files:
            sample.writelines(line + b"\n" for line in path.read_bytes().splitlines()[: arguments.each])
        sample.flush()
        rows = [json.loads(line) for line in askroute("embed", sample.name).split("\n") if line]
        matched = outputs_match(rows)
        if arguments.rounds:
            compare_rates(sample.name, [row["embedding"]["tokens"] for row in rows], arguments.rounds)
    raise SystemExit(0 if matched else "the outputs do not match")


if __name__ == "__main__":
    main()
