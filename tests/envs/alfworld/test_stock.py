"""The worker processes around the stock engine."""

import os
import select
import signal
import subprocess
import sys
from concurrent.futures import ThreadPoolExecutor
from contextlib import closing

import pytest

from explore_envs import InputError, SimulatorError, load_world
from explore_envs.alfworld import stock
from tests.envs.alfworld.walks import play


@pytest.fixture
def stock_world(stock_installed, empty_folder, monkeypatch):
    monkeypatch.setattr(stock, "MAX_WORKERS", 1)
    with closing(load_world("alfworld", engine="textworld", folder=empty_folder)) as world:
        yield world


def test_a_crash_loses_its_episode_and_later_ones_play_from_many_threads(stock_world, world):
    assert (stock_world.blocking, world.blocking) == (True, False)
    episode = stock_world.start("generated-test/0")
    stock_world._stock.workers[0].process.kill()
    with pytest.raises(SimulatorError, match="worker was lost"):
        episode.step("look")

    instances = ["generated-test/0", "generated-test/1", "generated-test/0"]
    with ThreadPoolExecutor() as threads:
        played = list(threads.map(lambda instance: play(stock_world, instance, "solver", 50), instances))
    assert [(e.turns, won) for e, won in played] == [(play(world, i, "solver", 50)[0].turns, True) for i in instances]

    [worker] = stock_world._stock.workers
    with pytest.raises(SimulatorError, match="TextWorld failed"):
        stock_world._stock.start(episode.game, {"grammar": ""}, explore=False)
    stock_world.close()
    assert worker.process.poll() is not None


def test_a_silent_worker_is_stopped(stock_world, monkeypatch):
    monkeypatch.setattr(stock, "REPLY_SECONDS", 0)
    with pytest.raises(SimulatorError, match="no answer"):
        stock_world.start("generated-test/0")
    assert stock_world._stock.workers[0].process.poll() is not None


@pytest.mark.usefixtures("stock_installed")
def test_no_worker_outlives_a_killed_parent_even_if_a_fork_holds_its_connection():
    program = """
import os, sys, time
from explore_envs.alfworld.stock import Worker
worker = Worker()
if os.fork() == 0:
    os.close(2)
    sys.stdin.read()
    os._exit(0)
print(flush=True)
time.sleep(60)
"""
    pipes = dict.fromkeys(["stdin", "stdout", "stderr"], subprocess.PIPE)
    with subprocess.Popen([sys.executable, "-c", program], **pipes) as parent:
        assert parent.stdout.readline() == b"\n"
        parent.send_signal(signal.SIGKILL)
        # Only the worker still holds the parent's stderr, so the end of that pipe is the end of the worker.
        assert select.select([parent.stderr], [], [], 30)[0]
        assert os.read(parent.stderr.fileno(), 1000) == b""


def test_perturbed_games_are_refused(stock_world):
    with pytest.raises(InputError, match="cannot play perturbed"):
        stock_world.instances("generated-test+moved")
    with pytest.raises(InputError, match="cannot play perturbed"):
        stock_world.start("generated-test/0+nonsense")


def test_the_missing_extra_is_named(monkeypatch):
    monkeypatch.setitem(sys.modules, "textworld", None)
    with pytest.raises(InputError, match="textworld extra"):
        load_world("alfworld,engine=textworld")
