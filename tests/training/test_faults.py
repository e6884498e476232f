"""Each fault ends the run with its cause and the last good snapshot, or is survived.

Faults of a vLLM server are in tests/sampling, those of a rank in test_ranks.py and a simulator's in test_learning.py.
"""

import gc
import resource
import shutil

import psutil
import pytest

from explore_rl.checkpoint_folder import saved_steps
from explore_rl.training import learner, trainer
from tests.support import same_weights, timeless, train, train_arguments

SAVING = ("save_every=1", "steps=4")


@pytest.fixture(scope="module")
def alone(warm, tmp_path_factory):
    return train(warm, tmp_path_factory.mktemp("alone"), *SAVING)


@pytest.fixture
def halfway(warm, tmp_path, alone):
    """A run at step 2. Whatever the test does to it, it must then finish like one left alone."""
    yield train(warm, tmp_path / "run", *SAVING, "steps=2").path
    finished = train(warm, tmp_path / "run", *SAVING)
    assert timeless(finished) == timeless(alone)
    assert same_weights(finished.path / "checkpoint-4", alone.path / "checkpoint-4")


def test_a_loss_that_is_not_finite_changes_nothing(warm, halfway, cli):
    with pytest.MonkeyPatch.context() as patch:
        patch.setattr(learner, "policy_loss", lambda logprobs, *_: logprobs / 0)
        assert "not finite" in cli.refusal(*train_arguments(warm, halfway, *SAVING))
    assert saved_steps(halfway) == [0, 1, 2]


@pytest.mark.parametrize("room", [20_000, 200_000, 800_000], ids=["trajectories", "weights", "optimiser"])
def test_a_full_disk_keeps_the_last_snapshot(warm, halfway, cli, room):
    limits = resource.getrlimit(resource.RLIMIT_FSIZE)
    resource.setrlimit(resource.RLIMIT_FSIZE, (room, limits[1]))  # real writes fail, in every library
    try:
        message = cli.refusal(*train_arguments(warm, halfway, *SAVING))
    finally:
        resource.setrlimit(resource.RLIMIT_FSIZE, limits)
    assert "File too large" in message and "Traceback" not in message
    assert saved_steps(halfway) == [0, 1, 2] and not list(halfway.rglob("*.partial"))


@pytest.mark.parametrize("name", ["model.safetensors", "optimizer.pt", "explore_rl.json"])
def test_a_damaged_snapshot_is_named_and_the_one_before_it_serves(warm, halfway, cli, name):
    file = halfway / "checkpoint-2" / name
    file.write_bytes(file.read_bytes()[:-9] + b"\0" * 9)
    message = cli.refusal(*train_arguments(warm, halfway, *SAVING))
    assert name in message and "Move it out" in message
    shutil.rmtree(halfway / "checkpoint-2")


def test_a_snapshot_whose_optimiser_was_pruned_is_not_resumed_without_it(warm, alone, tmp_path, cli):
    folder = shutil.copytree(alone.path, tmp_path / "run", ignore=shutil.ignore_patterns("checkpoint-[34]"))
    assert "optimizer.pt" in cli.refusal(*train_arguments(warm, folder, *SAVING))


@pytest.mark.parametrize("steps", [100, pytest.param(500, marks=pytest.mark.exhaustive)])
def test_memory_files_and_processes_stay_flat(warm, tmp_path, monkeypatch, steps):
    process, log, readings = psutil.Process(), trainer.Trainer._log, []

    def log_and_read(self, row, outcomes):
        log(self, row, outcomes)
        if row["step"] in (steps // 2, steps):
            gc.collect()
            counts = process.num_fds(), process.num_threads(), len(process.children(recursive=True))
            readings.append((process.memory_info().rss, counts))

    monkeypatch.setattr(trainer.Trainer, "_log", log_and_read)
    small = ("rollout.groups=1", "rollout.explore_budget=3", "optimizer.learning_rate=1e-5", "eval.every=10")
    rows = train(warm, tmp_path, f"steps={steps}", *small, "eval.limit=1", "save_every=10").metrics()
    assert sum(row["trained_tokens"] > 0 for row in rows) > steps / 2
    (memory_before, counts_before), (memory_after, counts_after) = readings
    assert counts_after == counts_before and memory_after - memory_before < 15e6
