"""What ranks do together. With one process, each of these is trivial."""

import os
import signal
from collections.abc import Callable, Iterator, Sequence
from contextlib import contextmanager
from datetime import timedelta
from types import FrameType
from typing import TypeVar

import torch
from accelerate import Accelerator, PartialState
from accelerate.utils import InitProcessGroupKwargs, broadcast_object_list, gather_object, reduce

from explore_envs import InputError
from explore_rl.errors import RunError, Stopped
from explore_rl.recipe import Recipe
from explore_rl.rollout.job import Job
from explore_rl.rollout.loop import play
from explore_rl.rollout.policies import Policy
from explore_rl.rollout.trajectory import Trajectory

LONGEST_WAIT_FOR_A_RANK = timedelta(minutes=30)

Result = TypeVar("Result")


def start_ranks(recipe: Recipe) -> Accelerator:
    """Join the other ranks, with the launcher's sharding but none of its settings that the trainer decides itself."""
    # Every rank loads whole weights, for its sampler too, and the scorer chooses precision and what to recompute.
    os.environ.update(FSDP_CPU_RAM_EFFICIENT_LOADING="false", FSDP_ACTIVATION_CHECKPOINTING="false")
    accelerator = Accelerator(
        cpu=not torch.cuda.is_available(),  # or ranks on a CPU would each believe they were alone
        mixed_precision="no",
        log_with=recipe.log_with or None,
        project_dir=recipe.output_dir,
        kwargs_handlers=[InitProcessGroupKwargs(backend=None, timeout=LONGEST_WAIT_FOR_A_RANK)],
    )
    if not (accelerator.is_fsdp2 or accelerator.distributed_type in ("NO", "MULTI_CPU", "MULTI_GPU")):
        raise InputError("Ranks train with DDP or FSDP2 only. Launch with launchers/ddp.yaml or launchers/fsdp2.yaml.")
    return accelerator


class StopRequest:
    """Turns SIGTERM and Ctrl-C into `Stopped`, raised only where the weights are those of a whole step."""

    requested = False

    @contextmanager
    def listening(self) -> Iterator[None]:
        def request(number: int, frame: FrameType | None) -> None:
            self.requested = True

        earlier = {number: signal.signal(number, request) for number in (signal.SIGTERM, signal.SIGINT)}
        try:
            yield
        finally:
            for number, handler in earlier.items():
                signal.signal(number, handler)

    def check(self) -> None:
        if self.requested:
            raise Stopped

    def agree(self) -> None:
        """Stop on every rank if any was asked to."""
        self.requested = sum_over_ranks([self.requested])[0] > 0
        self.check()


def sum_over_ranks(values: Sequence[float]) -> list[float]:
    return list(reduce(torch.tensor(values, dtype=torch.float64, device=PartialState().device), "sum").tolist())


def on_main(work: Callable[[], Result]) -> Result:
    """Run `work` on the main rank. All ranks get its result or its refusal, so none is left waiting."""
    outcome: Result | Exception | None = None
    if PartialState().is_main_process:
        try:
            outcome = work()
        except (InputError, RunError, OSError) as error:
            outcome = error
    (shared,) = broadcast_object_list([outcome])
    if isinstance(shared, Exception):
        raise shared
    result: Result = shared
    return result


def play_on_all_ranks(policy: Policy, jobs: Sequence[Job], stop: StopRequest) -> list[Trajectory]:
    """Each rank plays its own groups, and all get every trajectory."""
    state = PartialState()
    own = [index for index, job in enumerate(jobs) if job.group % state.num_processes == state.process_index]
    try:
        played = play(policy, [jobs[index] for index in own], on_turn=stop.check)
    except Stopped:
        played = []
    stop.agree()
    by_index = dict(gather_object(list(zip(own, played, strict=True))))
    return [by_index[index] for index in range(len(jobs))]
