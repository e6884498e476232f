from pathlib import Path
from typing import Annotated

import typer

from explore_rl.cli.output import JsonFlag, print_json, print_table
from explore_rl.report.result_tables import result_tables


def command(
    file: Annotated[Path, typer.Argument(exists=True, dir_okay=False, help="JSON Lines, an episode a line.")],
    as_json: JsonFlag = False,
) -> None:
    """ECC and diagnostics for another tool's log of {"env", "instance", "turns": [{"action", "observation"}]}.

    Example: explore-rl score log.jsonl --json
    """
    from explore_rl.evaluation.logs import score_log

    summary = score_log(file)
    if as_json:
        print_json(summary)
    else:
        for table in result_tables(summary):
            print_table(table)
