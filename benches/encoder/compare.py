"""Compares the tokens and outputs of askroute's bases with those of Transformers.

pip install torch transformers
python -m benches.encoder.compare THREADS.jsonl...
"""

import argparse
import json
import os
import tempfile
from pathlib import Path
from typing import Any

import numpy as np
import torch
from transformers import AutoModel, AutoTokenizer

from benches.encoder.score import bench

BASES = {
    "english": "sentence-transformers/all-MiniLM-L6-v2",
    "other": "sentence-transformers/paraphrase-multilingual-MiniLM-L12-v2",
}
TESTS = Path(__file__).parents[2] / "tests/encoder"
REFERENCE_FILES = {"english": TESTS / "reference.jsonl", "other": TESTS / "reference-multilingual.jsonl"}
TOLERANCE = 1e-4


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


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    parser.add_argument("files", nargs="*", type=Path, help="threads as JSON Lines")
    parser.add_argument("--each", type=int, default=50, help="questions to take from each file")
    parser.add_argument("--record", action="store_true", help="only refresh the tests' reference file")
    parser.add_argument("--language", choices=BASES, default="english")
    arguments = parser.parse_args()
    language = arguments.language
    os.environ |= {"ASKROUTE__ENCODER__BASE": BASES["english"]}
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
    raise SystemExit(0 if matched else "the outputs do not match")


if __name__ == "__main__":
    main()
