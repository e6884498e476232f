from pathlib import Path
from typing import Annotated

import typer

from explore_rl.cli.output import JsonFlag, Overrides, print_json, print_table, stdout_reserved
from explore_rl.report.result_tables import result_tables


def command(
    policy: Annotated[str, typer.Argument(help="A hub id, a folder, a name at --base-url, or scripted:NAME.")],
    overrides: Overrides = None,
    env: Annotated[str | None, typer.Option(help="The world. Default: the checkpoint's, or alfworld.")] = None,
    split: Annotated[str | None, typer.Option(help="Default: the world's validation split.")] = None,
    mode: Annotated[str, typer.Option(help="direct, explore or explore-then-act.")] = "direct",
    budget: Annotated[int | None, typer.Option(help="Turns for exploring.")] = None,
    max_turns: Annotated[int | None, typer.Option(help="Turns for the task.")] = None,
    limit: Annotated[int | None, typer.Option(help="Sample this many instances, stratified by task type.")] = None,
    seed: Annotated[int, typer.Option(help="Seeds the sample and the policy.")] = 0,
    samples: Annotated[int, typer.Option(help="Tries at each instance.")] = 1,
    temperature: Annotated[float | None, typer.Option(help="Default: the checkpoint's, or 0.4.")] = None,
    knowledge: Annotated[str | None, typer.Option(help="summary, digest or excerpt.")] = None,
    mismatched: Annotated[bool, typer.Option("--mismatched", help="Also try another instance's knowledge.")] = False,
    base_url: Annotated[str | None, typer.Option(help="A chat API, such as http://127.0.0.1:8000/v1.")] = None,
    out: Annotated[Path | None, typer.Option(help="A folder for the results and trajectories.")] = None,
    as_json: JsonFlag = False,
) -> None:
    """Evaluate a policy. Overrides reach rollout.*, prompts.*, sampler.* and precision.

    Example: explore-rl eval scripted:explorer --env alfworld --split generated-test --mode explore
    """
    from explore_rl.api import evaluate

    with stdout_reserved():
        summary = evaluate(
            policy,
            *overrides or [],
            base_url=base_url,
            out=out,
            env=env,
            split=split,
            mode=mode,
            budget=budget,
            max_turns=max_turns,
            limit=limit,
            seed=seed,
            samples=samples,
            temperature=temperature,
            knowledge=knowledge,
            mismatched=mismatched,
        ).summary
    if as_json:
        print_json(summary)
    else:
        for table in result_tables(summary):
            print_table(table)
