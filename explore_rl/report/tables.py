"""A table of results, and its forms as text, Markdown and CSV."""

import csv
import io
import re
from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any

from explore_rl.storage import Json


@dataclass(frozen=True, slots=True)
class Table:
    """Cells are text, numbers, None, or estimates: {"mean", "low", "high"}."""

    title: str
    columns: Sequence[str]
    rows: Sequence[Sequence[Any]]
    note: str = ""

    def records(self) -> list[Json]:
        return [dict(zip(self.columns, row, strict=True)) for row in self.rows]

    def text_rows(self) -> list[list[str]]:
        return [[format_cell(cell) for cell in row] for row in self.rows]

    def markdown(self) -> str:
        lines = [[_escape_markdown(cell) for cell in row] for row in [self.columns, *self.text_rows()]]
        lines.insert(1, ["---"] * len(self.columns))
        body = "\n".join(f"| {' | '.join(line)} |" for line in lines)
        return f"{_escape_markdown(self.title)}\n\n{body}\n\n{_escape_markdown(self.note)}".rstrip() + "\n"

    def csv(self) -> str:
        """An estimate takes three columns, so that every figure is a number."""
        wide = [any(isinstance(row[index], dict) for row in self.rows) for index in range(len(self.columns))]
        header = [{"mean": name, "low": f"{name} low", "high": f"{name} high"} for name in self.columns]
        text = io.StringIO()
        for row in [header, *self.rows]:
            parts = [cell if isinstance(cell, dict) else {"mean": cell} for cell in row]
            keys = [("mean", "low", "high") if is_wide else ("mean",) for is_wide in wide]
            cells = [part.get(key) for part, own in zip(parts, keys, strict=True) for key in own]
            csv.writer(text).writerow(map(_defuse_formula, cells))
        return text.getvalue()


def format_cell(cell: Any) -> str:
    if isinstance(cell, dict):
        interval = "" if cell["low"] is None else f" [{format_cell(cell['low'])}, {format_cell(cell['high'])}]"
        return format_cell(cell["mean"]) + interval
    if isinstance(cell, float):
        return f"{cell:,.0f}" if abs(cell) >= 100 else f"{cell:.1f}" if abs(cell) > 1 else f"{cell:.3f}"
    return "-" if cell is None else f"{cell:,}" if isinstance(cell, int) else str(cell)


def _escape_markdown(text: str) -> str:
    return re.sub(r"[\\`*_<>|&]|(?<=\])[(\[]", r"\\\g<0>", " ".join(text.split()))


def _defuse_formula(cell: Any) -> Any:
    """Spreadsheets run text that starts like a formula, and read 5:1 as a time of day."""
    return f"'{cell}" if isinstance(cell, str) and re.match(r"\s*[=+\-@]|[\t\r]|\d+:\d+$", cell) else cell
