"""What commands print: one JSON object, or tables."""

import json
import os
import sys
from collections.abc import Iterator
from contextlib import contextmanager, redirect_stdout
from typing import Annotated

import typer

from explore_rl.report.tables import Table
from explore_rl.storage import Json

JsonFlag = Annotated[bool, typer.Option("--json", help="Print one JSON object and nothing else.")]
Overrides = Annotated[list[str] | None, typer.Argument(metavar="[KEY=VALUE]...", help="Dotted overrides.")]
EnvArgument = Annotated[str, typer.Argument(help="A world, with any options: alfworld or gridworld,names=semantic.")]


@contextmanager
def stdout_reserved() -> Iterator[None]:
    """Send to stderr whatever libraries and child processes print, which leaves stdout to the result."""
    sys.stdout.flush()
    saved = os.dup(1)
    os.dup2(2, 1)
    try:
        with redirect_stdout(sys.stderr):
            yield
    finally:
        sys.stdout.flush()
        os.dup2(saved, 1)
        os.close(saved)


def print_json(result: Json) -> None:
    print(json.dumps(result, allow_nan=False), flush=True)
    if "vllm" in sys.modules:
        os.dup2(2, 1)  # it logs to stdout until the process is gone


def print_table(table: Table) -> None:
    from rich import box
    from rich.console import Console
    from rich.table import Table as RichTable

    console = Console(markup=False, highlight=False, emoji=False, width=None if sys.stdout.isatty() else 240)
    shown = RichTable(box=box.SIMPLE_HEAD, pad_edge=False)
    for column in table.columns:
        shown.add_column(column, overflow="fold")
    for row in table.text_rows():
        shown.add_row(*row)
    console.print(table.title, shown, table.note, sep="\n")
