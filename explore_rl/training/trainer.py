"""The training loop."""

from collections.abc import Sequence
from dataclasses import dataclass

from accelerate import Accelerator

from explore_rl.checkpoint_folder import checkpoint_path
from explore_rl.console import notify, progress
from explore_rl.errors import RunError, Stopped
from explore_rl.models.loading import Tokenizer
from explore_rl.recipe import Recipe
from explore_rl.rollout.job import Job
from explore_rl.rollout.knowledge import exploring_jobs, inform_groups
from explore_rl.rollout.policies import ModelPolicy, Policy
from explore_rl.rollout.trajectory import Trajectory
from explore_rl.run_folder import UNTRAINED, RunFolder
from explore_rl.storage import Json, read_records
from explore_rl.training.advantages import group_advantages
from explore_rl.training.learner import Learner
from explore_rl.training.operations.metrics import Outcome, Stopwatch, advice_on_ties, describe_outcomes, status_line
from explore_rl.training.operations.monitoring import Monitor, save_results
from explore_rl.training.operations.ranks import StopRequest, on_main, play_on_all_ranks
from explore_rl.training.operations.snapshots import save_snapshot
from explore_rl.training.operations.trackers import track
from explore_rl.training.packing import Example
from explore_rl.training.rewards import reward
from explore_rl.training.schedule import Schedule, explored_in
from explore_rl.training.warm_start import imitate


@dataclass
class Trainer:
    recipe: Recipe
    accelerator: Accelerator
    folder: RunFolder
    schedule: Schedule
    policy: ModelPolicy
    learner: Learner
    tokenizer: Tokenizer
    monitor: Monitor
    stop: StopRequest
    rows: list[Json]  # of metrics.jsonl, one for each step taken

    def train_step(self, step: int) -> tuple[Json, list[Outcome]]:
        settings, clock = self.recipe.reward, Stopwatch()
        jobs = self.schedule.jobs(step)
        kind = jobs[0].kind
        with clock.phase("rollout"):
            told, scouting_tokens = self._informed(jobs, step) if kind == "informed" else (jobs, 0)
            played = self._play(self.policy, told)
        rewards = [reward(settings, job.world, trajectory) for job, trajectory in played]
        advantages = group_advantages(rewards, [job.group for job, _ in played])
        # On the reward, a weight would cancel in the group's normalisation.
        weight = settings.explore_weight if kind == "explore" else 1.0
        outcomes = [
            Outcome(trajectory, earned, weight * advantage)
            for (_, trajectory), earned, advantage in zip(played, rewards, advantages, strict=True)
        ]
        with clock.phase("update"):
            update = self.learner.reinforce([Example(each.trajectory.tokens, each.advantage) for each in outcomes])
        with clock.phase("sync"):
            if update:
                self.policy.sampler.load_weights(self.learner.model)
        row = {"step": step, "kind": kind, **describe_outcomes(outcomes), "lost": len(jobs) - len(played)}
        row["tokens"] += scouting_tokens
        return row | {"trained_tokens": 0} | update | clock.read(), outcomes

    def run(self) -> None:
        """Train from the step after the last logged one. A stop request saves the last whole step."""
        recipe = self.recipe
        self.policy.sampler.load_weights(self.learner.model)
        if recipe.loss.kl:
            self.learner.set_reference(str(checkpoint_path(recipe.output_dir, 0)))
        try:
            self._evaluate(len(self.rows))
            with progress("GRPO", recipe.steps, len(self.rows), self.accelerator.is_main_process) as advance:
                for step in range(len(self.rows) + 1, recipe.steps + 1):
                    self._log(*self.train_step(step))
                    if step % recipe.save_every == 0 or step == recipe.steps:
                        self._save(step)
                    self._evaluate(step)
                    advance(f"{self.rows[-1]['kind']} reward {self.rows[-1]['reward']:.3f}")
        except Stopped:
            self._save(len(self.rows))
            raise

    def warm_start(self) -> None:
        """Imitate a reference policy, for as many steps as the recipe asks, and save `checkpoint-0`."""
        recipe, settings = self.recipe, self.recipe.warm_start
        if settings.steps:
            self._evaluate(UNTRAINED)
            with progress("Warm start", settings.steps, shown=self.accelerator.is_main_process) as advance:
                for step, loss in enumerate(
                    imitate(recipe, self.schedule, self.policy.chat, self.learner, self._play), 1
                ):
                    advance(f"loss {loss:.3f}")
                    if step % max(settings.steps // 10, 1) == 0:
                        self._say(f"warm start {step}/{settings.steps}  loss {loss:.3f}")
        self._save(0)

    def _informed(self, jobs: Sequence[Job], step: int) -> tuple[list[Job], int]:
        """The jobs with knowledge from the policy's own exploration, and the tokens spent on exploring for them."""
        rollout, earlier = self.recipe.rollout, explored_in(self.recipe.mix, step)
        if earlier and rollout.knowledge != "summary":  # no summary is written in a step that trains on every reply
            records = on_main(lambda: list(read_records(self.folder.trajectories(earlier))))
            return inform_groups(jobs, map(Trajectory.from_json, records), rollout.knowledge), 0
        scouts = exploring_jobs(jobs, rollout.explore_budget, rollout.knowledge)
        scouted = [trajectory for _, trajectory in self._play(self.policy, scouts)]
        return inform_groups(jobs, scouted, rollout.knowledge), sum(each.total_tokens for each in scouted)

    def _play(self, policy: Policy, jobs: Sequence[Job]) -> list[tuple[Job, Trajectory]]:
        """The episodes that no outside error cut short. A broken one says nothing about the policy."""
        trajectories = play_on_all_ranks(policy, jobs, self.stop)
        errors = [trajectory.error for trajectory in trajectories if trajectory.lost]
        if errors:
            message = f"{len(errors)} of {len(jobs)} episodes were lost: {errors[0]}"
            if 2 * len(errors) > len(jobs):
                raise RunError(message)
            self._say(message)
        return [(job, trajectory) for job, trajectory in zip(jobs, trajectories, strict=True) if not trajectory.lost]

    def _log(self, row: Json, outcomes: Sequence[Outcome]) -> None:
        records = (
            {"step": row["step"], **each.trajectory.to_json(), "reward": each.reward, "advantage": each.advantage}
            for each in outcomes
        )
        on_main(lambda: self.folder.log_step(row, records))
        self.rows.append(row)
        track(self.accelerator, row["step"], row["kind"], row)
        self._say(status_line(self.rows, self.recipe.steps))
        if advice := advice_on_ties(self.rows):
            self._say(advice)

    def _save(self, step: int) -> None:
        if not on_main(checkpoint_path(self.recipe.output_dir, step).exists):
            save_snapshot(self.recipe, step, self.learner, self.tokenizer)

    def _evaluate(self, stage: int | str) -> None:
        step, folder = stage if isinstance(stage, int) else 0, self.folder.evaluations(stage)
        if not self.monitor.is_due(step) or on_main(folder.exists):
            return
        results = self.monitor.evaluate(lambda jobs: play_on_all_ranks(self.policy, jobs, self.stop))
        on_main(lambda: save_results(folder, results))
        for result in results:
            plan, metrics = result.summary["settings"], result.summary["metrics"]
            means = {name: estimate["mean"] for name, estimate in metrics.items()}
            if stage != UNTRAINED:
                track(self.accelerator, step, f"eval/{plan['env']}/{plan['mode']}", means)
            figures = "  ".join(f"{name} {means[name]:.3f}" for name in ("success", "ecc") if name in means)
            self._say(f"eval {folder.name}  {plan['env']} {plan['split']} {plan['mode']}  {figures}")

    def _say(self, message: str) -> None:
        if self.accelerator.is_main_process:
            notify(message)
