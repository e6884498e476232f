"""The process that hosts the stock engine. Its arguments are a connection's descriptor and its parent's id."""

import os
import sys
import time
from contextlib import suppress
from copy import deepcopy
from functools import lru_cache
from multiprocessing.connection import Connection
from threading import Thread
from typing import Any


def new_environment() -> Any:
    """The stock engine, wrapped as ALFWorld wraps it."""
    from alfworld.agents.environment.alfred_tw_env import AlfredDemangler
    from textworld import EnvInfos
    from textworld.envs.pddl import PddlEnv

    return AlfredDemangler(PddlEnv(EnvInfos(won=True, admissible_commands=True)))


def _remember_parses() -> None:
    """Stock parses the same templates on every step, and translates a problem again on reset. Both are pure."""
    import fast_downward
    from textworld.envs.pddl import textgen
    from textworld.logic import Rule

    parse_template = lru_cache(maxsize=4096)(textgen._parse_and_convert)
    textgen._parse_and_convert = lambda *args, **kwargs: deepcopy(parse_template(*args, **kwargs))
    Rule.parse_conjunctive_query = lru_cache(maxsize=4096)(Rule.parse_conjunctive_query)
    fast_downward.pddl2sas = lru_cache(maxsize=8)(fast_downward.pddl2sas)


def serve(connection: Connection) -> None:
    _remember_parses()
    playing: dict[int, Any] = {}
    idle: list[Any] = []  # each environment pins its own 34 MB copy of a library for good, so they are reused
    while True:
        command, key, argument, open_keys = connection.recv()
        idle += [playing.pop(closed) for closed in playing.keys() - open_keys]
        try:
            if command == "load":
                playing[key] = idle.pop() if idle else new_environment()
                playing[key].load(argument)
                state = playing[key].reset()
            else:
                state, _, _ = playing[key].step(argument)
            reply: object = (state.feedback, state["admissible_commands"], bool(state["won"]))
        except (Exception, SystemExit) as error:  # Fast Downward exits on a problem it cannot translate
            reply = repr(error)
        connection.send(reply)


def _exit_with_parent(parent: int) -> None:
    """The connection alone would not tell: the parent's forks hold it open too."""
    while os.getppid() == parent:
        time.sleep(0.5)
    os._exit(0)


if __name__ == "__main__":
    descriptor, parent_id = map(int, sys.argv[1:])
    Thread(target=_exit_with_parent, args=[parent_id], daemon=True).start()
    with suppress(EOFError, ConnectionError):
        serve(Connection(descriptor))
