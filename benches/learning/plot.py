"""Draws learning curves as SVG."""

import math
from html import escape

Curve = list[tuple[int, float]]

WIDTH, HEIGHT, LEFT, TOP, PLOT_WIDTH, PLOT_HEIGHT = 420, 320, 50, 35, 345, 215
COLOURS = ("#0b62a4", "#c4560c", "#2d7f3c")


def text(x: float, y: float, words: str, anchor: str = "middle", colour: str = "#333") -> str:
    return f'<text x="{x:.0f}" y="{y:.0f}" text-anchor="{anchor}" fill="{colour}">{escape(words)}</text>'


def panel(title: str, curves: dict[str, Curve]) -> str:
    points = [point for curve in curves.values() for point in curve]
    most = max(threads for threads, _ in points)
    low = math.floor(min(score for _, score in points) * 20)
    high = math.floor(max(score for _, score in points) * 20) + 1

    def across(threads: int) -> float:
        return LEFT + PLOT_WIDTH * threads / most

    def up(score: float) -> float:
        return TOP + PLOT_HEIGHT * (high - score * 20) / (high - low)

    bottom = TOP + PLOT_HEIGHT
    parts = [text(WIDTH / 2, 20, title), text(WIDTH / 2, bottom + 36, "threads replayed")]
    for score in (step / 20 for step in range(low, high + 1)):
        parts.append(f'<path d="M{LEFT} {up(score):.0f}h{PLOT_WIDTH}" stroke="#ddd"/>')
        parts.append(text(LEFT - 6, up(score) + 4, f"{score:.2f}", "end"))
    ticks = range(0, most + 1, 5000 if most > 10_000 else 1000)
    parts += [text(across(threads), bottom + 18, f"{threads:,}") for threads in ticks]
    for place, ((name, curve), colour) in enumerate(zip(curves.items(), COLOURS, strict=False)):
        path = " ".join(f"{across(threads):.1f},{up(score):.1f}" for threads, score in curve)
        parts.append(f'<polyline points="{path}" fill="none" stroke="{colour}" stroke-width="2"/>')
        parts.append(text(LEFT + 130 * place, bottom + 58, f"— {name}", "start", colour))
    return "\n".join(parts)


def figure(panels: dict[str, dict[str, Curve]]) -> str:
    groups = (
        f'<g transform="translate({WIDTH * place})">\n{panel(title, curves)}\n</g>\n'
        for place, (title, curves) in enumerate(panels.items())
    )
    size = f'width="{WIDTH * len(panels)}" height="{HEIGHT}"'
    return (
        f'<svg xmlns="http://www.w3.org/2000/svg" {size} font-family="sans-serif" font-size="12">\n'
        f'<rect {size} fill="#fff"/>\n{"".join(groups)}</svg>\n'
    )
