"""Tables of figures, and ratios beside their targets."""

import textwrap
from dataclasses import dataclass, field
from typing import Any


def number(value: float) -> str:
    """Three significant digits: 0.0123, 45.6, 789k, 1.2M."""
    value = float(f"{value:.3g}")
    for size, suffix in ((1e9, "G"), (1e6, "M"), (1e3, "k")):
        if value >= size:
            return f"{value / size:g}{suffix}"
    return f"{value:g}"


def times(ratio: float) -> str:
    return f"{number(ratio)}x"


def percent(share: float) -> str:
    return f"{number(100 * share)}%"


@dataclass
class Goal:
    """A figure with a target. `make bench` prints both, and the manual shows only the figure."""

    value: float
    at_least: float | None = None
    at_most: float | None = None
    unit: str = "x"

    @property
    def met(self) -> bool:
        if self.at_least is not None:
            return bool(self.value >= self.at_least)
        return bool(self.value <= self.at_most)

    def with_unit(self, value: float) -> str:
        space = "" if self.unit in ("x", "%", "") else " "
        return f"{number(value)}{space}{self.unit}"

    def __str__(self) -> str:
        sign, target = ("≤", self.at_most) if self.at_least is None else ("≥", self.at_least)
        verdict = "met" if self.met else "**missed**"
        return f"{self.with_unit(self.value)} ({sign} {self.with_unit(target)}: {verdict})"


Cell = str | float | Goal | None


@dataclass
class Table:
    title: str
    columns: list[str]
    note: str = ""
    published: bool = True  # False for a check that only `make bench` prints.
    rows: list[list[Cell]] = field(default_factory=list)

    def row(self, *cells: Cell) -> None:
        """A label, then text, numbers, Goals, or None for "does not apply"."""
        if len(cells) != len(self.columns):
            raise ValueError(f"{self.title}: {len(cells)} cells for {len(self.columns)} columns")
        self.rows.append([c if c is None or isinstance(c, str | Goal) else float(c) for c in cells])

    def markdown(self, for_terminal: bool = True) -> str:
        """For a terminal, the columns are aligned and each Goal shows its target."""
        lines = [self.columns] + [[_text(cell, for_terminal) for cell in row] for row in self.rows]
        columns = zip(*lines, strict=True)
        widths = [max(3, *map(len, column)) if for_terminal else 0 for column in columns]
        lines.insert(1, ["-" * max(3, width) for width in widths])
        grid = "\n".join("| " + " | ".join(map(str.ljust, line, widths)) + " |" for line in lines)
        heading = f"### {self.title}" if self.title else ""
        note = textwrap.fill(self.note, 100, break_long_words=False, break_on_hyphens=False)
        return "\n\n".join(filter(None, [heading, note, grid])) + "\n"

    @staticmethod
    def load(saved: dict[str, Any]) -> "Table":
        rows = [[Goal(**c) if isinstance(c, dict) else c for c in row] for row in saved["rows"]]
        return Table(**saved | {"rows": rows})


def _text(cell: Cell, with_target: bool) -> str:
    if cell is None:
        return "-"
    if isinstance(cell, Goal) and not with_target:
        return cell.with_unit(cell.value)
    return number(cell) if isinstance(cell, float) else str(cell)
