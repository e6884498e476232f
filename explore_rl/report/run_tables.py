"""How far a run has come on held-out instances."""

from collections.abc import Iterator
from pathlib import Path

from explore_rl.evaluation.baselines import CAVEAT
from explore_rl.evaluation.results import RESULTS, estimate_metric, paired_differences, read_rows
from explore_rl.report.tables import Table
from explore_rl.run_folder import UNTRAINED, RunFolder
from explore_rl.storage import Json, read_record


def _by_world(stage: Path) -> Iterator[tuple[str, dict[str, tuple[Json, Path]]]]:
    """For each world evaluated at a stage: the figures, and the folder, behind `ecc` and `success`."""
    worlds: dict[str, dict[str, tuple[Json, Path]]] = {}
    for path in sorted(stage.glob(f"*/{RESULTS}")):
        summary = read_record(path)
        settings = summary["settings"]
        sources = worlds.setdefault(f"{settings['env']} {settings['split']}", {})
        for metric in ("ecc", "success"):
            if settings["mode"] == {"ecc": "explore", "success": "direct"}[metric] or metric not in sources:
                sources[metric] = summary["metrics"], path.parent
    yield from worlds.items()


def progress_table(run: RunFolder) -> Table:
    recipe = run.recipe()
    start = "warm start" if recipe.warm_start.steps else UNTRAINED
    stages = {UNTRAINED: run.evaluations(UNTRAINED)} | {start: run.evaluations(0)}
    stages |= {f"GRPO step {recipe.steps}": run.evaluations(recipe.steps)} if recipe.steps else {}
    rows = []
    for name, stage in stages.items():
        for world, sources in _by_world(stage):
            coverage, outcome = sources["ecc"][0], sources["success"][0]
            baselines = [coverage.get(f"ecc_{baseline}", {}).get("mean") for baseline in ("random", "explorer")]
            rows.append([world, name, coverage["ecc"], outcome.get("success"), *baselines])
    before = dict(_by_world(run.evaluations(0)))
    for world, sources in _by_world(run.evaluations(recipe.steps)):
        if recipe.steps and world in before:
            changes = [
                estimate_metric(
                    paired_differences(read_rows(sources[metric][1]), read_rows(before[world][metric][1])),
                    metric,
                    "difference",
                )
                for metric in ("ecc", "success")
            ]
            rows.append([world, "added by GRPO", *changes, None, None])
    columns = ["world", "model", "ECC", "success", "random *", "explorer *"]
    note = f"95% intervals; what GRPO added is paired by instance. * ECC at the same budget: {CAVEAT}."
    return Table(f"Held-out results of {run.path}", columns, sorted(rows, key=lambda row: row[0]), note)
