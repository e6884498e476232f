"""What ranks do together. With one process, each of these is trivial."""

import signal
from collections.abc import Callable, Iterator, Sequence
from contextlib import contextmanager
from types import FrameType
from typing import TypeVar

import torch
from accelerate import PartialState
from accelerate.utils import broadcast_object_list, gather_object, reduce

from explore_envs import InputError
from explore_rl.errors import RunError
from explore_rl.rollout.job import Job
from explore_rl.rollout.loop import play
from explore_rl.rollout.policies import Policy
from explore_rl.rollout.trajectory import Trajectory

Result = TypeVar("Result")


class Stopped(Exception):
    """A signal asked the run to save and exit."""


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
