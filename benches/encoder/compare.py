"""Compares askroute's encoder with Transformers for its outputs, and with ONNX Runtime for its rate on one core.

pip install torch transformers onnxruntime
python -m benches.encoder.compare THREADS.jsonl...
"""

import argparse
import json
import os
import statistics
import tempfile
import time
from pathlib import Path
from typing import Any

import numpy as np
import onnxruntime
import torch
from huggingface_hub import hf_hub_download
from transformers import AutoModel, AutoTokenizer

from benches.encoder.score import bench

# The English base is the one whose ONNX exports are on the hub.
BASES = {
    "english": "sentence-transformers/all-MiniLM-L6-v2",
    "other": "sentence-transformers/paraphrase-multilingual-MiniLM-L12-v2",
}
ONNX_EXPORT = "Xenova/all-MiniLM-L6-v2"
ONNX_FILES = {"32-bit": "onnx/model.onnx", "8-bit": "onnx/model_quantized.onnx"}
TESTS = Path(__file__).parents[2] / "tests/encoder"
REFERENCE_FILES = {"english": TESTS / "reference.jsonl", "other": TESTS / "reference-multilingual.jsonl"}
TOLERANCE = 1e-4
ONNX_BATCH_SIZES = (1, 8, 32)


def reference(language: str) -> tuple[Any, Any]:
    torch.set_num_threads(1)
    # askroute reads "[SEP]" in a question as text, which this option asks of the reference too.
    tokenizer = AutoTokenizer.from_pretrained(BASES[language], split_special_tokens=True)
    return tokenizer, AutoModel.from_pretrained(BASES[language]).eval()


def first_state(model: torch.nn.Module, tokens: list[int]) -> np.ndarray:
    with torch.inference_mode():
        return model(torch.tensor([tokens])).last_hidden_state[0, 0].numpy()


def outputs_match(language: str, rows: list[Any]) -> bool:
    tokenizer, model = reference(language)
    same_tokens, difference = 0, 0.0
    for row in rows:
        same_tokens += tokenizer.encode(row["text"], add_special_tokens=False, verbose=False) == row["text_tokens"]
        state = first_state(model, row["embedding"]["tokens"])
        difference = max(difference, float(np.abs(state - row["embedding"]["state"]).max()))
    print(f"same tokens: {same_tokens} of {len(rows)} questions")
    print(f"largest difference in any output: {difference:.1e} (tolerance {TOLERANCE:.0e})")
    return same_tokens == len(rows) and difference <= TOLERANCE


def record_reference(language: str) -> None:
    """Fills in what Transformers makes of each title in the tests' reference file."""
    tokenizer, model = reference(language)
    rows = [json.loads(line) for line in REFERENCE_FILES[language].read_bytes().splitlines()]
    for row in rows:
        row["tokens"] = tokenizer.encode(row["title"])
        row["state"] = [round(float(value), 6) for value in first_state(model, row["tokens"])[:8]]
    REFERENCE_FILES[language].write_text("".join(json.dumps(row) + "\n" for row in rows))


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


def compare_rates(threads: Path, questions: list[list[int]], rounds: int) -> None:
    options = onnxruntime.SessionOptions()
    options.intra_op_num_threads = options.inter_op_num_threads = 1
    print(f"{statistics.mean(map(len, questions)):.0f} tokens a question; ONNX Runtime {onnxruntime.__version__}")
    ratios: dict[str, list[float]] = {name: [] for name in ONNX_FILES}
    for _ in range(rounds):
        ours = bench("time", "english", [threads])[0]["questions_per_second"]
        for name, file in ONNX_FILES.items():
            session = onnxruntime.InferenceSession(hf_hub_download(ONNX_EXPORT, file), options)
            theirs, size = max((onnx_rate(session, questions, size), size) for size in ONNX_BATCH_SIZES)
            ratios[name].append(ours / theirs)
            print(f"questions a second: askroute {ours:.0f}, {name} ONNX Runtime {theirs:.0f} (in batches of {size})")
    for name, measured in ratios.items():
        print(f"median ratio to {name}: {statistics.median(measured):.2f}")


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    parser.add_argument("files", nargs="*", type=Path, help="threads as JSON Lines")
    parser.add_argument("--each", type=int, default=50, help="questions to take from each file")
    parser.add_argument("--rounds", type=int, default=5, help="timings of each side, taken in turn")
    parser.add_argument("--record", action="store_true", help="only refresh the tests' reference file")
    parser.add_argument("--language", choices=BASES, default="english", help="rates are compared only for English")
    arguments = parser.parse_args()
    language = arguments.language
    os.environ |= {"RAYON_NUM_THREADS": "1", "ASKROUTE__ENCODER__BASE": BASES["english"]}
    if arguments.record:
        return record_reference(language)
    if not arguments.files:
        parser.error("name at least one threads file")
    with tempfile.NamedTemporaryFile(suffix=".jsonl") as sample:
        for path in arguments.files:
            sample.writelines(line + b"\n" for line in path.read_bytes().splitlines()[: arguments.each])
        sample.flush()
        rows = bench("embed", language, [Path(sample.name)])
        matched = outputs_match(language, rows)
        if arguments.rounds and language == "english":
            compare_rates(Path(sample.name), [row["embedding"]["tokens"] for row in rows], arguments.rounds)
    raise SystemExit(0 if matched else "the outputs do not match")


if __name__ == "__main__":
    main()
