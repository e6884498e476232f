"""Progress and notices, on stderr so that stdout holds only results."""

import sys
from collections.abc import Callable, Iterator
from contextlib import contextmanager


def notify(message: str) -> None:
    print(f"{message}\n", end="", file=sys.stderr, flush=True)  # in one write, or threads' lines would run together


@contextmanager
def progress(title: str, total: int, done: int = 0, shown: bool = True) -> Iterator[Callable[[str], None]]:
    """Yield a function that counts one unit of work and sets the status. Only a terminal gets a bar."""
    if not (shown and sys.stderr.isatty()):
        yield lambda status: None
        return
    from rich.console import Console
    from rich.progress import MofNCompleteColumn, Progress, TextColumn

    columns = (*Progress.get_default_columns(), MofNCompleteColumn(), TextColumn("{task.fields[status]}", markup=False))
    with Progress(*columns, console=Console(stderr=True), transient=True, refresh_per_second=2) as bar:
        task = bar.add_task(title, total=total, completed=done, status="")
        yield lambda status: bar.update(task, advance=1, status=status)
