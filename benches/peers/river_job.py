"""The peer on River: Naive Bayes over 1-2-grams. Lines are a label, then the tokens.

river_job.py train|predict FILE MODEL
"""

import pickle
import sys
from collections import Counter
from itertools import pairwise
from pathlib import Path
from typing import Any

from river.naive_bayes import MultinomialNB


def example(line: str) -> tuple[Any, str]:
    label, *words = line.split()
    return Counter([*words, *pairwise(words)]), label


def main(job: str, file: str, model_file: str) -> None:
    examples = map(example, Path(file).read_text().splitlines())
    if job == "train":
        model = MultinomialNB()
        for grams, label in examples:
            model.learn_one(grams, label)
        Path(model_file).write_bytes(pickle.dumps(model))
    else:
        model = pickle.loads(Path(model_file).read_bytes())
        for grams, _ in examples:
            print(model.predict_proba_one(grams))


if __name__ == "__main__":
    main(*sys.argv[1:])
