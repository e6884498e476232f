from itertools import islice
from random import Random

from explore_envs import Exchange, cover
from explore_envs.scienceworld.tasks import VARIATIONS


def one_of_each_task(seed):
    rng = Random(seed)
    return [f"{task}/{rng.randrange(count)}" for task, count in VARIATIONS.items()]


def run_script(world, instance, policy, explore=False, turns=1000):
    """The opening text, and each action with its step."""
    episode = world.start(instance, explore)
    opening, played = episode.observation, []
    for action in islice(world.script(policy, episode, Random(0)), turns):
        played.append((action, episode.step(action)))
        if played[-1][1].done:
            break
    episode.close()
    return opening, played


def replay(world, instance, actions, explore=False):
    episode = world.start(instance, explore)
    steps = [episode.step(action) for action in actions]
    episode.close()
    return steps


def exchanges(world, instance, actions):
    steps = replay(world, instance, actions, explore=True)
    return [Exchange(action, step.observation) for action, step in zip(actions, steps, strict=True)]


def covered(world, instance, observations):
    coverage = cover(world.checkpoints(instance), observations)
    pairs = zip(coverage.checkpoints, coverage.first_turns, strict=True)
    return {checkpoint.name for checkpoint, turn in pairs if turn is not None}


def jvm_of(world):
    return world._pool.workers[0].simulator.jvm
