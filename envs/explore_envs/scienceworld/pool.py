"""A small pool of JVMs, started on demand and replaced when they fail."""

import threading
from collections import deque
from collections.abc import Callable
from typing import TypeVar

from explore_envs.errors import InputError, SimulatorError
from explore_envs.scienceworld.jvm import JvmError
from explore_envs.scienceworld.simulator import Game, Simulator

T = TypeVar("T")

ATTEMPTS = 3
EPISODES_BEFORE_NEW_JVM = 16  # starting and warming a JVM costs as much as hundreds of steps
MAX_EPISODES_PER_JVM = 512  # what the capped heap holds with room to spare


class Worker:
    """One place in the pool, and whichever JVM fills it now."""

    def __init__(self, timeout: float) -> None:
        self.simulator: Simulator | None = None
        self.seats: set[object] = set()
        # Closing an episode only queues its game here, so it never waits and is safe in a finalizer.
        self.abandoned: deque[tuple[Simulator, Game]] = deque()
        self._timeout = timeout
        self._lock = threading.Lock()

    def run(self, work: Callable[[Simulator], T]) -> T:
        """Do `work` alone in the JVM. If the JVM dies or hangs, do it again in a new one."""
        with self._lock:
            for _ in range(ATTEMPTS):
                try:
                    if self.simulator is None or not self.simulator.jvm.stop.alive:
                        self.simulator = Simulator(self._timeout)
                    with self.simulator.jvm.calls():
                        while self.abandoned:
                            owner, game = self.abandoned.pop()
                            if owner is self.simulator:
                                owner.release(game)
                        return work(self.simulator)
                except JvmError as error:
                    reason = error
            raise SimulatorError(f"ScienceWorld's JVM failed {ATTEMPTS} times in a row: {reason}")

    def close(self) -> None:
        with self._lock:
            if self.simulator is not None:
                self.simulator.jvm.stop()


class Pool:
    def __init__(self, size: int, timeout: float) -> None:
        self.workers = [Worker(timeout) for _ in range(size)]
        self._lock = threading.Lock()

    def seat(self) -> tuple[Worker, object]:
        """The worker for a new episode, and a token to take out of its `seats` when the episode ends."""
        with self._lock:
            worker = self.choose()
            if len(worker.seats) >= MAX_EPISODES_PER_JVM:
                raise InputError(
                    f"ScienceWorld holds at most {MAX_EPISODES_PER_JVM} live episodes in each of its "
                    f"{len(self.workers)} JVMs. Play fewer at once, or raise its jvms option."
                )
            token = object()
            worker.seats.add(token)
            return worker, token

    def choose(self) -> Worker:
        """The first worker with few episodes or, if all are busy, the one with the fewest."""
        return min(self.workers, key=lambda worker: max(len(worker.seats), EPISODES_BEFORE_NEW_JVM - 1))

    def close(self) -> None:
        for worker in self.workers:
            worker.close()
