from collections.abc import Sequence
from pathlib import Path
from typing import Annotated, Literal

import typer

from explore_rl.cli.output import JsonFlag, print_json, print_table

Values = Annotated[list[str] | None, typer.Argument(metavar="[KEY=A,B]...", help="Values to try, and overrides.")]
Parallel = Annotated[int | None, typer.Option(min=1, help="Cells at once. Default: one for each visible GPU.")]


def command(
    recipe: Annotated[str, typer.Argument(help="A YAML file, or the name of a bundled recipe.")],
    values: Values = None,
    equal: Annotated[
        Literal["steps", "task-updates", "tokens"],
        typer.Option(
            help="task-updates: `steps` counts task updates, and exploration comes on top. "
            "tokens: the same runs, each evaluated at its last checkpoint within the cheapest run's tokens."
        ),
    ] = "steps",
    split: Annotated[str, typer.Option(help="For the final evaluation, with commas. Default: the monitored one.")] = "",
    out: Annotated[Path | None, typer.Option(help="Default: the recipe's output_dir with -sweep added.")] = None,
    parallel: Parallel = None,
    as_json: JsonFlag = False,
) -> None:
    """Train and evaluate every combination of values. The same command again resumes.

    Example: explore-rl sweep interleave mix=1:0,5:1,0:1 seed=0,1,2
    """
    from explore_rl.experiments.sweep import plan_sweep, run_sweep

    runs = plan_sweep(recipe, values or [], out, equal, split.replace(",", " ").split())
    show_cells([run.folder.path for run in runs], run_sweep(runs, equal, parallel), as_json, equal == "tokens")


def show_cells(folders: Sequence[Path], failures: dict[str, str], as_json: bool, equal_tokens: bool = False) -> None:
    from explore_rl.report.comparison import comparison_tables
    from explore_rl.report.page import write_report
    from explore_rl.report.sources import find_subjects

    finished = [folder for folder in folders if folder.name not in failures]
    subjects = find_subjects(finished, equal_tokens)
    tables, page = comparison_tables(subjects), folders[0].parent / f"report{'-equal-tokens' * equal_tokens}.html"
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
