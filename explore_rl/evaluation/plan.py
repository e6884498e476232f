"""What an evaluation plays: its settings, and its instances."""

from collections import defaultdict
from random import Random

from pydantic import NonNegativeFloat, NonNegativeInt, PositiveInt

from explore_envs import InputError, World
from explore_rl.recipe import KnowledgeSource, Mode, Recipe, Section
from explore_rl.rollout.job import turn_limit
from explore_rl.seeds import derive_seed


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
