"""What every section shares: the run's options, its checks and its tables."""

import sys
from collections.abc import Sequence
from dataclasses import dataclass
from pathlib import Path

ROOT = Path(__file__).resolve().parents[2]
PEERS = ROOT / "benches/peers"
RATIOS: list[tuple[str, ...]] = []


@dataclass(frozen=True)
class Bench:
    data: Path
    work: Path
    programs: dict[str, Path]
    scale: float
    rounds: int
    only: list[str]

    def sized(self, count: int) -> int:
        return max(1, round(count * self.scale))

    def includes(self, name: str) -> bool:
        return not self.only or any(part.lower() in name.lower() for part in self.only)


def check(holds: bool, problem: str) -> None:
    """A figure from a run that lost output is worth nothing, so the run ends."""
    if not holds:
        raise SystemExit(f"bench: {problem}")


def progress(message: str) -> None:
    print(f"... {message}", file=sys.stderr, flush=True)


def cell(value: object) -> str:
    if isinstance(value, int) or (isinstance(value, float) and value >= 100):
        return f"{value:,.0f}"
    return f"{value:.3g}" if isinstance(value, float) else str(value)


def table(title: str, columns: Sequence[str]) -> None:
    print(f"\n{title}\n")
    row(*columns)
    print("|---" * len(columns) + "|", flush=True)


def row(*values: object) -> None:
    print("|", " | ".join(map(cell, values)), "|", flush=True)


def ratios(values: dict[str, float], measure: str, targets: dict[str, str], ours: str = "askroute") -> None:
    """Notes ours over each rival that ran, for the table that ends the run."""
    for name, target in targets.items():
        if ours in values and name in values:
            RATIOS.append((measure, ours, name, f"{values[ours] / values[name]:.2f}", target))


def print_ratios() -> None:
    if RATIOS:
        table("## Ratios", ["Measure", "Of", "Over", "Ratio", "Target"])
        for each in RATIOS:
            row(*each)


def percentile(values: Sequence[float], share: float) -> float:
    return sorted(values)[min(len(values) - 1, int(len(values) * share))]
