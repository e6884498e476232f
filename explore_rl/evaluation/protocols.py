"""The three ways to evaluate a policy."""

from collections import defaultdict
from collections.abc import Sequence
from dataclasses import replace
from itertools import cycle
from random import Random

from pydantic import NonNegativeFloat, NonNegativeInt, PositiveInt

from explore_envs import InputError, World
from explore_rl.errors import RunError
from explore_rl.evaluation.baselines import BASELINES, Baselines
from explore_rl.evaluation.results import Result, behaviour_values, coverage_values, ecc_by_budget, make_row, summarise
from explore_rl.recipe import KnowledgeSource, Mode, Recipe, Section
from explore_rl.rollout.job import Job, Kind, turn_limit
from explore_rl.rollout.knowledge import knowledge_for
from explore_rl.rollout.loop import Play
from explore_rl.rollout.trajectory import Trajectory
from explore_rl.seeds import derive_seed
from explore_rl.storage import Json

Values = dict[str, float | None]


class Plan(Section):
    env: str
    split: str
    mode: Mode
    budget: PositiveInt
    max_turns: PositiveInt
    limit: PositiveInt | None = None
    seed: NonNegativeInt = 0
    samples: PositiveInt = 1
    temperature: NonNegativeFloat = 0.4
    knowledge: KnowledgeSource = "summary"
    mismatched: bool = False


def held_out_plan(recipe: Recipe, index: int, world: World, mode: Mode) -> Plan:
    """The evaluation of a recipe's `index`-th world. Its seed is fixed, so that all runs face the same instances."""
    env, settings = recipe.env[index], recipe.eval
    return Plan(
        env=world.spec,
        split=env.eval_split or settings.split or world.validation_split(env.split),
        mode=mode,
        budget=turn_limit(recipe.rollout, world, "explore"),
        max_turns=turn_limit(recipe.rollout, world, "task"),
        limit=settings.limit,
        samples=settings.samples,
        temperature=settings.temperature,
        knowledge=recipe.rollout.knowledge,
        mismatched=settings.mismatched,
    )


def choose_instances(world: World, plan: Plan) -> list[str]:
    """The whole split, or a seeded sample in which each task type has its share."""
    instances = world.instances(plan.split)
    if not instances:
        raise InputError(f"The split {plan.split} of {world.spec} has no instances.")
    if plan.limit is None or plan.limit >= len(instances):
        return list(instances)
    rng = Random(derive_seed(plan.seed, "sample"))
    by_type: dict[str, list[str]] = defaultdict(list)
    for instance in rng.sample(instances, len(instances)):
        by_type[world.task_type(instance)].append(instance)
    # Each type's instances are spread evenly along one line, and the sample is the start of that line.
    place = {
        instance: (rank + 0.5) / (1 if world.balances_task_types else len(own))
        for own in rng.sample(list(by_type.values()), len(by_type))
        for rank, instance in enumerate(own)
    }
    chosen = set(sorted(place, key=place.__getitem__)[: plan.limit])
    return [instance for instance in instances if instance in chosen]


def evaluate(world: World, plan: Plan, play: Play, baselines: Baselines, settings: Json) -> Result:
    """Evaluate whatever policy `play` plays with. `settings` describes it, for the record."""
    kind: Kind = "task" if plan.mode == "direct" else "explore"
    limit = plan.max_turns if plan.mode == "direct" else plan.budget
    jobs = [
        Job(world, instance, kind, limit, derive_seed(plan.seed, instance, member), plan.temperature, group, member)
        for group, instance in enumerate(choose_instances(world, plan))
        for member in range(plan.samples)
    ]
    tries = _explore_then_act(plan, jobs, play) if plan.mode == "explore-then-act" else [[each] for each in play(jobs)]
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


def _explore_then_act(plan: Plan, jobs: Sequence[Job], play: Play) -> list[list[Trajectory]]:
    """For each job: the exploration, the control, and each attempt with knowledge, all in fresh worlds."""
    explorations = [replace(job, summarise=plan.knowledge == "summary") for job in jobs]
    # One rollout is both controls, since its first `max_turns` turns are plain direct execution.
    controls = [replace(job, kind="task", max_turns=plan.max_turns + plan.budget) for job in jobs]
    played = play([*explorations, *controls])
    tries = [[explored, control] for explored, control in zip(played[: len(jobs)], played[len(jobs) :], strict=True)]
    ready = [(job, episodes) for job, episodes in zip(jobs, tries, strict=True) if not episodes[0].lost]
    scouted = [explored for _, (explored, _) in ready]
    sources: dict[Kind, list[Trajectory]] = {"informed": scouted}
    if plan.mismatched:
        sources["mismatched"] = _from_other_instances(scouted)
    attempts = [
        replace(job, kind=kind, max_turns=plan.max_turns, knowledge=knowledge_for(job, explored, plan.knowledge))
        for kind, own in sources.items()
        for (job, _), explored in zip(ready, own, strict=True)
    ]
    for (_, episodes), attempt in zip(cycle(ready), play(attempts), strict=False):
        episodes.append(attempt)
    return tries


def _from_other_instances(explorations: list[Trajectory]) -> list[Trajectory]:
    """For each exploration, one from far down the list, since neighbours often share a scene."""
    half = len(explorations) // 2
    others = explorations[half:] + explorations[:half]
    if any(own.instance == other.instance for own, other in zip(explorations, others, strict=True)):
        raise InputError("Knowledge from another instance needs at least two instances.")
    return others


def _is_lost(episodes: Sequence[Trajectory]) -> bool:
    return any(trajectory.lost for trajectory in episodes)


def _values(world: World, plan: Plan, episodes: Sequence[Trajectory], coverage: dict[str, float]) -> Values:
    last = episodes[2] if plan.mode == "explore-then-act" else episodes[0]
    outcome: Values = {} if plan.mode == "explore" else {"success": float(last.won), "score": last.score}
    if plan.mode != "explore-then-act":
        return {**outcome, **coverage, **behaviour_values(world, last)}
    explored, extended, _, *mismatched = episodes
    direct = extended.within(plan.max_turns)
    return {
        **outcome,
        "success_direct": float(direct.won),
        "success_extended": float(extended.won),
        "gain": last.won - direct.won,
        "gain_over_extended": last.won - extended.won,
        "gain_over_mismatched": last.won - mismatched[0].won if mismatched else None,
        "score_direct": direct.score,
        "score_gain": last.score - direct.score,
        **coverage,
        **behaviour_values(world, last),
        "turns": len(explored.turns) + len(last.turns),
        "tokens": explored.total_tokens + last.total_tokens,
        "turns_direct": len(direct.turns),
        "tokens_direct": direct.total_tokens,
        "turns_extended": len(extended.turns),
        "tokens_extended": extended.total_tokens,
        "summary_missing": float(not explored.summary) if plan.knowledge == "summary" else None,
    }
