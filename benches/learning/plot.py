"""Draws learning curves as SVG."""

import math
from html import escape

Curve = list[tuple[int, float]]

WIDTH, HEIGHT, LEFT, TOP, PLOT_WIDTH, PLOT_HEIGHT = 560, 320, 50, 35, 480, 215
COLOURS = ("#0b62a4", "#c4560c", "#2d7f3c", "#7b3fa0")
GRID_STEP, TICKS = 0.05, 5


def text(x: float, y: float, words: str, anchor: str = "middle", colour: str = "#333") -> str:
    return f'<text x="{x:.0f}" y="{y:.0f}" text-anchor="{anchor}" fill="{colour}">{escape(words)}</text>'


def figure(title: str, axis: str, curves: dict[str, Curve]) -> str:
    points = [point for curve in curves.values() for point in curve]
    most, lines = max(count for count, _ in points), math.ceil(max(share for _, share in points) / GRID_STEP)
    bottom = TOP + PLOT_HEIGHT

    def across(count: int) -> float:
        return LEFT + PLOT_WIDTH * count / most

    def up(share: float) -> float:
        return bottom - PLOT_HEIGHT * share / (lines * GRID_STEP)

    parts = [text(WIDTH / 2, 20, title), text(WIDTH / 2, bottom + 36, axis)]
    for share in (line * GRID_STEP for line in range(lines + 1)):
        parts.append(f'<path d="M{LEFT} {up(share):.0f}h{PLOT_WIDTH}" stroke="#ddd"/>')
        parts.append(text(LEFT - 6, up(share) + 4, f"{share:.0%}", "end"))
    parts += [text(across(count), bottom + 18, f"{count:,}") for count in range(0, most + 1, most // TICKS)]
    for place, ((name, curve), colour) in enumerate(zip(curves.items(), COLOURS, strict=True)):
        path = " ".join(f"{across(count):.1f},{up(share):.1f}" for count, share in curve)
        parts.append(f'<polyline points="{path}" fill="none" stroke="{colour}" stroke-width="2"/>')
        parts.append(text(LEFT + PLOT_WIDTH * place / len(curves), bottom + 58, f"— {name}", "start", colour))
    return picture(parts)


def picture(parts: list[str]) -> str:
    size, body = f'width="{WIDTH}" height="{HEIGHT}"', "\n".join(parts)
    return (
        f'<svg xmlns="http://www.w3.org/2000/svg" {size} font-family="sans-serif" font-size="12">\n'
        f'<rect {size} fill="#fff"/>\n{body}\n</svg>\n'
    )
