"""What every section shares: the run's options, its checks and its tables."""

import sys
from collections.abc import Sequence
from dataclasses import dataclass
from pathlib import Path

ROOT = Path(__file__).resolve().parents[2]
PEERS = ROOT / "benches/peers"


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
    """Prints ours over each rival that ran."""
    lines = [
        f"- {measure}, {ours} / {name}: {values[ours] / values[name]:.2f} (target: {target})"
        for name, target in targets.items()
        if ours in values and name in values
    ]
    print("", *lines, sep="\n", flush=True)


def percentile(values: Sequence[float], share: float) -> float:
    return sorted(values)[min(len(values) - 1, int(len(values) * share))]
