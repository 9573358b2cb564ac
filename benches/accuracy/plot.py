"""Draws the table of the `tradeoff` section.

scripts/bench DATA tradeoff | python3 -m benches.accuracy.plot > docs/accuracy-speed.svg
"""

import math
import re
import sys

from benches.learning.plot import COLOURS, LEFT, PLOT_HEIGHT, PLOT_WIDTH, TOP, WIDTH, picture, text

ROW = re.compile(r"^\| ([^|]+) \| (0\.\d+) \| ([\d,]+) \|$", re.MULTILINE)
SCORES, POWERS = (0.65, 0.7, 0.75, 0.8, 0.85, 0.9), range(2, 7)
BOTTOM = TOP + PLOT_HEIGHT


def across(rate: float) -> float:
    return LEFT + PLOT_WIDTH * (math.log10(rate) - POWERS[0]) / (POWERS[-1] - POWERS[0])


def up(score: float) -> float:
    return BOTTOM - PLOT_HEIGHT * (score - SCORES[0]) / (SCORES[-1] - SCORES[0])


def main() -> None:
    parts = [
        text(WIDTH / 2, 20, "Macro-F1 on eleven English dev sets"),
        text(WIDTH / 2, BOTTOM + 40, "Questions per CPU-second"),
        *(f'<path d="M{LEFT} {up(score):.0f}h{PLOT_WIDTH}" stroke="#ddd"/>' for score in SCORES),
        *(text(LEFT - 6, up(score) + 4, f"{score:.2f}", "end") for score in SCORES),
        *(text(across(10**power), BOTTOM + 18, f"{10**power:,}") for power in POWERS[:-1]),
    ]
    for place, (name, score, rate) in enumerate(ROW.findall(sys.stdin.read())):
        x, y = across(float(rate.replace(",", ""))), up(float(score))
        colour = COLOURS[0] if name.startswith("askroute") else COLOURS[1]
        parts.append(f'<circle cx="{x:.0f}" cy="{y:.0f}" r="5" fill="{colour}"/>')
        # Neighbours are labelled on opposite sides.
        parts.append(text(x, y + (20 if place % 2 else -10), name.replace(" classify", ""), colour=colour))
    print(picture(parts), end="")


if __name__ == "__main__":
    main()
