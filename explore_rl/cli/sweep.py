from collections.abc import Sequence
from pathlib import Path
from typing import TYPE_CHECKING, Annotated, Literal

import typer

from explore_rl.cli.output import JsonFlag, print_json, print_table

if TYPE_CHECKING:
    from explore_rl.experiments.runner import Cell

Values = Annotated[list[str] | None, typer.Argument(metavar="[KEY=A,B]...", help="Values to try, and overrides.")]
Parallel = Annotated[int | None, typer.Option(min=1, help="Cells at once. Default: one for each visible GPU.")]


def command(
    recipe: Annotated[str, typer.Argument(help="A YAML file, or the name of a bundled recipe.")],
    values: Values = None,
    equal: Annotated[
        Literal["steps", "task-updates"],
        typer.Option(help="With task-updates, `steps` counts task updates, and exploration comes on top."),
    ] = "steps",
    split: Annotated[str | None, typer.Option(help="For the final evaluation. Default: the monitored one.")] = None,
    out: Annotated[Path | None, typer.Option(help="Default: the recipe's output_dir with -sweep added.")] = None,
    parallel: Parallel = None,
    as_json: JsonFlag = False,
) -> None:
    """Train and evaluate every combination of values. The same command again resumes.

    Example: explore-rl sweep interleave mix=1:0,5:1,0:1 seed=0,1,2
    """
    from explore_rl.experiments.sweep import plan_sweep

    run_and_show(plan_sweep(recipe, values or [], out, equal == "task-updates", split), parallel, as_json)


def run_and_show(cells: Sequence["Cell"], parallel: int | None, as_json: bool) -> None:
    from explore_rl.experiments.runner import run_cells
    from explore_rl.report.comparison import comparison_tables
    from explore_rl.report.page import write_report
    from explore_rl.report.sources import find_subjects

    failures = run_cells(cells, parallel)
    finished = [cell.folder for cell in cells if cell.folder.name not in failures]
    subjects = find_subjects(finished)
    tables, page = comparison_tables(subjects), cells[0].folder.parent / "report.html"
    if subjects:
        write_report(subjects, page)
    if as_json:
        shown = {table.title: table.records() for table in tables}
        print_json({"out": str(page.parent), "done": len(finished), "failed": failures, "tables": shown})
    else:
        for table in tables:
            print_table(table)
        lines = [f"Failed, and left out: {name}. {cause}" for name, cause in failures.items()]
        print(*lines, f"Report: {page}" if subjects else "", sep="\n")
    raise typer.Exit(1 if failures else 0)
