"""What a released version stored still opens whole. Each folder under stored/ was written by that release."""

import shutil

import pytest

from explore_rl.api import train
from explore_rl.rollout.trajectory import Trajectory
from explore_rl.run_folder import RunFolder
from explore_rl.storage import read_records
from tests.support import ROOT


@pytest.fixture(params=sorted((ROOT / "tests" / "stored").iterdir()), ids=lambda folder: folder.name)
def run(request, tiny, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    (tmp_path / "model").symlink_to(tiny)
    return RunFolder(shutil.copytree(request.param, tmp_path / "run"))


def test_its_trajectories_and_evaluations_are_read_whole(run, cli):
    for step in (1, 2, 3):
        first, _ = read_records(run.trajectories(step))
        assert first.keys() - Trajectory.from_json(first).to_json().keys() == {"step", "reward", "advantage"}
    (row,) = cli("report", "run")["tables"]["Results on alfworld generated-valid"]
    assert (row["mix"], row["steps"], row["gain"]["mean"]) == ("1:1:1", 3, 0)


def test_it_resumes_and_its_checkpoint_is_evaluated(run, cli):
    before = run.metrics()
    assert cli("eval", "run", "--limit=2")["settings"]["max_turns"] == 2
    *kept, added = train("run/recipe.yaml", "steps=4").metrics()
    assert kept == before and added["trained_tokens"]
