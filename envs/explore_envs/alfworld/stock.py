"""The stock engine (TextWorld and Fast Downward), which crashes across threads and so runs in worker processes."""

import json
import os
import subprocess
import sys
import weakref
from importlib.util import find_spec
from itertools import count
from multiprocessing import Pipe
from pathlib import Path
from threading import Lock
from typing import NamedTuple

from explore_envs.alfworld.dialects import HELP_TEXT, OLD_TO_NEW
from explore_envs.alfworld.episode import AlfEpisode
from explore_envs.alfworld.game import Game
from explore_envs.errors import SimulatorError, missing_extra

MAX_WORKERS = 16
REPLY_SECONDS = 300


class Reply(NamedTuple):
    text: str
    actions: list[str]
    won: bool


def packaged(name: str) -> str:
    """A data file of the installed alfworld package, which is not imported: that would set ALFWORLD_DATA."""
    spec = find_spec("alfworld")
    assert spec and spec.origin
    return (Path(spec.origin).parent / "data" / name).read_text()


def as_game_file(problem: str, game: Game) -> dict[str, str]:
    """A generated game in the official format, with the domain and grammar of the installed alfworld package."""
    grammar = packaged("alfred.twl2").replace("UNKNOWN GOAL.", game.goal.sentence)
    grammar = HELP_TEXT.sub(lambda _: json.dumps(game.dialect.help)[1:-1], grammar)
    if game.dialect.old_wording:
        for old, new in OLD_TO_NEW.items():
            grammar = grammar.replace(new, old)
    return {"pddl_domain": packaged("alfred.pddl"), "grammar": grammar, "pddl_problem": problem}


class Worker:
    """One process, which plays any number of games and answers one request at a time."""

    def __init__(self) -> None:
        self._connection, theirs = Pipe()
        with theirs:
            self.process = subprocess.Popen(
                [sys.executable, "-Pm", "explore_envs.alfworld.stock_worker", str(theirs.fileno()), str(os.getpid())],
                pass_fds=[theirs.fileno()],
                stdin=subprocess.DEVNULL,
                stdout=subprocess.DEVNULL,
                start_new_session=True,  # Ctrl-C is the parent's to handle
            )
        self.stop = weakref.finalize(self, _kill, self.process)
        self.games: set[int] = set()
        self._lock = Lock()

    def ask(self, command: str, key: int, argument: object) -> Reply:
        with self._lock:
            try:
                self._connection.send((command, key, argument, self.games.copy()))
                if not self._connection.poll(REPLY_SECONDS):
                    raise TimeoutError(f"no answer in {REPLY_SECONDS} s")
                reply = self._connection.recv()
            except (OSError, EOFError) as error:
                self.stop()
                raise SimulatorError(f"The TextWorld worker was lost: {error!r}") from error
        if isinstance(reply, str):
            raise SimulatorError(f"TextWorld failed: {reply}")
        return Reply(*reply)


def _kill(process: subprocess.Popen[bytes]) -> None:
    process.kill()
    process.wait()


class StockSimulator:
    def __init__(self, worker: Worker, key: int, game_file: object) -> None:
        self._worker, self._key = worker, key
        self.release = weakref.finalize(self, worker.games.discard, key)
        self._first = self._latest = worker.ask("load", key, game_file)

    def opening(self) -> str:
        return self._first.text

    def actions(self) -> list[str]:
        return self._latest.actions

    def step(self, action: str) -> str:
        self._latest = self._worker.ask("step", self._key, action)
        return self._latest.text

    def won(self) -> bool:
        return self._latest.won


class StockEpisode(AlfEpisode):
    _simulator: StockSimulator

    def close(self) -> None:
        self._simulator.release()


class StockPool:
    """Starts a worker only when every other one has a game, up to one for each core."""

    def __init__(self) -> None:
        if not all(map(find_spec, ("alfworld", "textworld", "fast_downward"))):
            raise missing_extra("ALFWorld's stock engine", "textworld")
        self.workers: list[Worker] = []
        self._keys = count()
        self._lock = Lock()

    def start(self, game: Game, game_file: object, explore: bool) -> StockEpisode:
        with self._lock:
            self.workers = [worker for worker in self.workers if worker.process.poll() is None]
            has_room = len(self.workers) < min(os.cpu_count() or 1, MAX_WORKERS)
            if has_room and all(worker.games for worker in self.workers):
                self.workers.append(Worker())
            worker = min(self.workers, key=lambda worker: len(worker.games))
            key = next(self._keys)
            worker.games.add(key)
        return StockEpisode(game, StockSimulator(worker, key, game_file), explore)

    def close(self) -> None:
        for worker in self.workers:
            worker.stop()
