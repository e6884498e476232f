"""A whole evaluation, from the name of a policy to saved results."""

import json
from collections.abc import Sequence
from contextlib import ExitStack, closing
from functools import cache, partial
from pathlib import Path
from typing import Any

from platformdirs import user_cache_path

from explore_envs import InputError, World, load_world
from explore_rl.checkpoint_folder import read_manifest, resolve_policy
from explore_rl.evaluation.baselines import Baselines
from explore_rl.evaluation.journal import Journal
from explore_rl.evaluation.plan import Plan, choose_instances
from explore_rl.evaluation.protocols import evaluate
from explore_rl.evaluation.results import Result
from explore_rl.recipe import Agent, Env, Recipe, check_url
from explore_rl.recipe_file import build
from explore_rl.rollout.job import turn_limit
from explore_rl.rollout.policies import ApiPolicy, Policy, ScriptedPolicy
from explore_rl.seeds import derive_seed
from explore_rl.storage import Json, remove, sole_writer

SCRIPTED = "scripted:"


def evaluate_policy(
    policy: str, *, base_url: str | None = None, out: Path | None = None, overrides: Sequence[str] = (), **plan: Any
) -> Result:
    """Evaluate a policy named as on the command line. Other keywords are `Plan`'s; None takes the default."""
    try:
        base_url = base_url and check_url(base_url)
    except ValueError as error:
        raise InputError(f"--base-url: {error}.") from None
    policy = policy if base_url else resolve_policy(policy)
    manifest = read_manifest(policy)
    trained = build(Recipe, manifest["recipe"]) if manifest else None
    agent = build(Agent, trained.model_dump(include={"rollout", "prompts"}) if trained else {}, overrides)
    given = {key: value for key, value in plan.items() if value is not None}
    if policy.startswith(SCRIPTED) and given.setdefault("knowledge", "digest") == "summary":
        raise InputError("A scripted policy cannot write a summary. Use --knowledge digest.")
    env = trained.env[0] if trained else Env()
    spec = given.pop("env", None)
    with ExitStack() as resources:
        world = resources.enter_context(closing(load_world(spec) if spec else load_world(env.name, **env.options)))
        chosen = build(Plan, _default_plan(world, agent, trained) | given)
        choose_instances(world, chosen)
        settings = {"policy": policy, "base_url": base_url, "agent": agent.model_dump(mode="json")}
        baselines = Baselines()
        if policy.startswith(SCRIPTED) and not out:  # over in moments, so not worth a journal
            scripted = partial(baselines.play, policy.removeprefix(SCRIPTED))
            return evaluate(world, chosen, scripted, baselines, settings)

        identity = chosen.model_dump() | settings | {"weights": _fingerprint(policy)}
        identity["agent"] = agent.model_dump(mode="json", exclude={"sampler"})
        folder = out or user_cache_path("explore-rl") / f"eval-{derive_seed(json.dumps(identity)):016x}"
        resources.enter_context(sole_writer(folder))
        get_policy = cache(lambda: _open_policy(policy, base_url, agent, folder, resources))
        result = evaluate(world, chosen, Journal(folder, identity, get_policy).play, baselines, settings)
        if out:
            result.save(out)
    if not out and not result.summary["lost"]:
        remove(folder)  # the same name may serve other weights next time
    return result


def _default_plan(world: World, agent: Agent, trained: Recipe | None) -> Json:
    same_world = [env for env in (trained.env if trained else []) if env.name == world.spec.partition(",")[0]]
    return {
        "env": world.spec,
        "split": world.validation_split(same_world[0].split if same_world else "train"),
        "mode": "direct",
        "budget": turn_limit(agent.rollout, world, "explore"),
        "max_turns": turn_limit(agent.rollout, world, "task"),
        "knowledge": agent.rollout.knowledge,
        **({"temperature": trained.eval.temperature} if trained else {}),
    }


def _fingerprint(policy: str) -> int:
    """Tells a folder's present weights from others that were saved under the same name."""
    files = sorted(Path(policy).glob("*.safetensors"))
    return derive_seed(*(f"{file.name} {file.stat().st_size} {file.stat().st_mtime_ns}" for file in files))


def _open_policy(policy: str, base_url: str | None, agent: Agent, folder: Path, resources: ExitStack) -> Policy:
    if base_url:
        from explore_rl.sampling.chat_api import ChatApi

        return ApiPolicy(agent, ChatApi(base_url, policy, agent.sampler, agent.rollout.thinking))
    if policy.startswith(SCRIPTED):
        return ScriptedPolicy(agent, policy.removeprefix(SCRIPTED))
    from explore_rl.evaluation.model_policy import load_model_policy

    loaded = load_model_policy(policy, agent, folder / ".exchange")
    resources.callback(loaded.sampler.close)
    return loaded
