"""The three ways to evaluate a policy."""

from collections.abc import Sequence

from explore_envs import World
from explore_rl.errors import RunError
from explore_rl.evaluation.baselines import BASELINES, Baselines
from explore_rl.evaluation.explore_then_act import compare_attempts, explore_then_act
from explore_rl.evaluation.plan import Plan, choose_instances
from explore_rl.evaluation.results import (
    Result,
    Values,
    behaviour_values,
    coverage_values,
    ecc_by_budget,
    make_row,
    summarise,
)
from explore_rl.rollout.job import Job, Kind
from explore_rl.rollout.loop import Play
from explore_rl.rollout.trajectory import Trajectory
from explore_rl.seeds import derive_seed
from explore_rl.storage import Json


def evaluate(world: World, plan: Plan, play: Play, baselines: Baselines, settings: Json) -> Result:
    """Evaluate whatever policy `play` plays with. `settings` describes it, for the record."""
    kind: Kind = "task" if plan.mode == "direct" else "explore"
    limit = plan.max_turns if plan.mode == "direct" else plan.budget
    jobs = [
        Job(world, instance, kind, limit, derive_seed(plan.seed, instance, member), plan.temperature, group, member)
        for group, instance in enumerate(choose_instances(world, plan))
        for member in range(plan.samples)
    ]
    tries = explore_then_act(plan, jobs, play) if plan.mode == "explore-then-act" else [[each] for each in play(jobs)]
    errors = [next(each.error for each in episodes if each.lost) for episodes in tries if _is_lost(episodes)]
    whole = [(job, episodes) for job, episodes in zip(jobs, tries, strict=True) if not _is_lost(episodes)]
    if not whole:
        raise RunError(f"Every episode was lost: {errors[0]}")
    references = {name: baselines.play(name, [job for job, _ in whole]) for name in BASELINES}
    rows = []
    for index, (_, episodes) in enumerate(whole):
        first, beside = episodes[0], {name: played[index] for name, played in references.items()}
        row = make_row(world, first, _values(world, plan, episodes, coverage_values(first, beside)))
        if kind == "explore":
            players = {"policy": first, **beside}
            row.curves.update({name: ecc_by_budget(played) for name, played in players.items() if not played.lost})
        rows.append(row)
    summary = summarise(rows, errors, plan.model_dump() | settings)
    summary["world_metrics"] = list(world.measure(jobs[0].instance, []))
    return Result(summary, rows, [trajectory for episodes in tries for trajectory in episodes])


def _is_lost(episodes: Sequence[Trajectory]) -> bool:
    return any(trajectory.lost for trajectory in episodes)


def _values(world: World, plan: Plan, episodes: Sequence[Trajectory], coverage: Values) -> Values:
    if plan.mode == "explore-then-act":
        return compare_attempts(world, plan, episodes, coverage)
    (only,) = episodes
    outcome = {"success": float(only.won), "score": only.score} if plan.mode == "direct" else {}
    return {**outcome, **coverage, **behaviour_values(world, only)}
