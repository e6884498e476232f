"""Episodes that share a JVM do not notice each other, nor the loss of the JVM."""

import gc
import os
import signal
import subprocess
import sys
import time
from concurrent.futures import ThreadPoolExecutor
from contextlib import suppress
from itertools import cycle, islice
from pathlib import Path
from random import Random

import psutil
import pytest

from explore_envs import InputError, SimulatorError, load_world
from explore_envs.scienceworld import jvm, pool
from tests.envs.scienceworld.support import jvm_of, one_of_each_task, replay

# Loose bees wander by the random generator, and a running tap makes new objects.
BEES = ["open door to greenhouse", "go to greenhouse", "open bee hive", "activate sink", *["wait1", "look around"] * 3]

PARENT = """
import os, sys
from explore_envs.scienceworld.jvm import Jvm
jvm = Jvm(timeout=120)
if os.fork():
    print(jvm.process.pid, flush=True)
sys.stdin.read()
"""


def interleave(world, plays, threads):
    """Take every episode's next turn in a shuffled order, from several threads, now and then asking for lists."""
    rng = Random(0)
    with ThreadPoolExecutor(threads) as executor:
        episodes = list(executor.map(lambda play: world.start(play[0], explore=True), plays))
        steps = [[] for _ in plays]

        def advance(index):
            turn = len(steps[index])
            if (index + turn) % 16 == 0:
                episodes[index].actions()
            steps[index].append(episodes[index].step(plays[index][1][turn]))

        for _ in plays[0][1]:
            list(executor.map(advance, rng.sample(range(len(plays)), len(plays))))
    for episode in episodes:
        episode.close()
    return steps


def bee_plays(world, instances, count):
    """For each episode, a walk to the hive and a different wait there. All plays are equally long."""
    rng, plays = Random(0), []
    ways_in = {"kitchen": "hallway", "bathroom": "kitchen", "foundry": "outside", "outside": "greenhouse"}
    ways_in["hallway"] = "greenhouse"
    starts = {
        instance: world.start(instance).observation.split(".")[0].split("called the ")[1] for instance in instances
    }
    for instance in islice(cycle(instances), count):
        room, actions = starts[instance], []
        while room != "greenhouse":
            room = ways_in.get(room, "hallway")
            actions += [f"open door to {room}", f"go to {room}"]
        actions += ["open bee hive", "activate sink"]
        actions += rng.choices(["wait1", "look around", "look in sink", "look in bee hive"], k=13 - len(actions))
        plays.append((instance, [*actions, "look around"]))
    return plays


def test_interleaved_episodes_equal_their_solo_replays(world):
    plays = bee_plays(world, ["boil/0", "grow-fruit/5"], 4)
    assert interleave(world, plays, threads=4) == [replay(world, *play, explore=True) for play in plays]


@pytest.mark.exhaustive
def test_256_interleaved_episodes_equal_their_solo_replays_in_another_process(world):
    plays = bee_plays(world, one_of_each_task(1), 256)
    crowded = load_world("scienceworld", jvms="1")
    together = interleave(crowded, plays, threads=32)
    crowded.close()
    assert len({tuple(steps) for steps in together}) > 200
    assert together == [replay(world, *play, explore=True) for play in plays]


def test_listing_does_not_change_the_world(world):
    episode = world.start("boil/0", explore=True)
    steps = []
    for action in BEES:
        steps.append(episode.step(action))
        assert episode.actions()
        episode.step("objects")
    assert len({step.observation.count("adult bee") for step in steps if "This room" in step.observation}) > 1
    assert steps == replay(world, "boil/0", BEES, explore=True)


def test_a_killed_jvm_is_replaced_and_its_episodes_go_on(world):
    expected = replay(world, "boil/0", BEES)
    episodes = [world.start("boil/0") for _ in range(3)]
    for episode in episodes:
        assert [episode.step(action) for action in BEES[:6]] == expected[:6]
    *sound, drifting = episodes
    drifting._history[1] = ("wait1", drifting._history[1][1])
    killed = jvm_of(world).process
    killed.kill()
    for episode in sound:
        assert [episode.step(action) for action in BEES[6:]] == expected[6:]
    assert jvm_of(world).process.pid != killed.pid
    with pytest.raises(SimulatorError, match="came out differently"):
        drifting.step("wait1")


@pytest.mark.exhaustive
def test_a_hung_jvm_is_killed_and_replaced(world):
    impatient = load_world("scienceworld,timeout=40")
    episode = impatient.start("boil/0")
    steps = [episode.step(action) for action in BEES[:6]]
    hung = jvm_of(impatient).process
    hung.send_signal(signal.SIGSTOP)
    steps += [episode.step(action) for action in BEES[6:]]
    impatient.close()
    assert hung.returncode == -signal.SIGKILL
    assert steps == replay(world, "boil/0", BEES)


def test_a_jvm_that_cannot_start_is_a_simulator_error(extra, monkeypatch):
    monkeypatch.setattr(jvm, "FLAGS", ("-XX:+NoSuchFlag",))
    with pytest.raises(SimulatorError, match="Java did not start"):
        load_world("scienceworld").start("boil/0")


def test_no_jvm_outlives_its_parent_even_if_a_fork_does(extra, tmp_path):
    environment = {**os.environ, "TMPDIR": str(tmp_path)}
    pipes = {"stdin": subprocess.PIPE, "stdout": subprocess.PIPE}
    with subprocess.Popen([sys.executable, "-c", PARENT], env=environment, **pipes) as parent:
        java = psutil.Process(int(parent.stdout.readline()))
        parent.kill()
        deadline = time.monotonic() + 60
        with suppress(psutil.NoSuchProcess):
            while java.status() != psutil.STATUS_ZOMBIE:
                assert time.monotonic() < deadline
                time.sleep(0.05)


def test_the_jvm_listens_on_loopback_and_works_in_a_private_folder(world):
    world.start("boil/0")
    java = psutil.Process(jvm_of(world).process.pid)
    addresses = {connection.laddr.ip for connection in java.net_connections() if connection.status == "LISTEN"}
    assert addresses and addresses <= {"127.0.0.1", "::1", "::ffff:127.0.0.1"}
    assert Path(java.cwd()).stat().st_mode & 0o077 == 0


def test_closed_and_dropped_episodes_leave_nothing_in_the_jvm(world):
    def objects_held():
        gc.collect()
        world._pool.workers[0].run(lambda simulator: None)
        return jvm_of(world)._known.size()

    before = objects_held()
    closed, dropped = world.start("boil/0"), world.start("boil/1")
    assert objects_held() > before
    closed.close()
    del dropped
    assert objects_held() == before
    with pytest.raises(SimulatorError, match="closed"):
        closed.step("wait1")


def test_the_pool_fills_one_jvm_before_starting_another_and_has_a_limit():
    two = pool.Pool(2, timeout=1)
    assert {two.seat()[0] for _ in range(pool.EPISODES_BEFORE_NEW_JVM)} == {two.workers[0]}
    for _ in range(2 * pool.MAX_EPISODES_PER_JVM - pool.EPISODES_BEFORE_NEW_JVM):
        two.seat()
    with pytest.raises(InputError, match="at most 512 live episodes"):
        two.seat()
