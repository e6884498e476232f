"""What a released version stored still opens whole. Each release is taken from git history, and writes a small run."""

import os
import shutil
import subprocess
import sys

import pytest

from explore_rl.api import train
from explore_rl.rollout.trajectory import Trajectory
from explore_rl.run_folder import RunFolder
from explore_rl.storage import read_records
from tests.support import ROOT

RELEASES = {"0.1.0": "cc821bc1a54252a118a48a9efb3f16634fc81f6c"}
SETTINGS = ["lora.rank=1", "mix=1:1:1", "steps=3", "loss.kl=0.1", "rollout.knowledge=digest", "rollout.max_turns=2"]
SETTINGS += ["eval.every=3", "eval.limit=2", "eval.modes=explore-then-act"]

pytestmark = pytest.mark.xdist_group("stored")


@pytest.fixture(scope="module", params=RELEASES)
def stored(request, tiny, tmp_path_factory):
    release = tmp_path_factory.mktemp("release")
    archive = subprocess.run(["git", "archive", RELEASES[request.param]], cwd=ROOT, capture_output=True)
    if archive.returncode:
        pytest.skip("needs the git history")
    subprocess.run(["tar", "-x"], input=archive.stdout, cwd=release, check=True)
    environment = os.environ | {"PYTHONPATH": f"{release}:{release / 'envs'}"}
    program, where = [sys.executable, "-m", "explore_rl"], {"cwd": release, "env": environment, "text": True}
    assert request.param in subprocess.check_output([*program, "--version"], **where)
    subprocess.check_call(
        [*program, "train", "tests/small.yaml", f"model={tiny}", "output_dir=run", *SETTINGS], **where
    )
    return release / "run"


@pytest.fixture
def run(stored, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    return RunFolder(shutil.copytree(stored, tmp_path / "run"))


def test_its_trajectories_and_evaluations_are_read_whole(run, cli):
    for step in (1, 2, 3):
        first, *_ = read_records(run.trajectories(step))
        assert first.keys() - Trajectory.from_json(first).to_json().keys() == {"step", "reward", "advantage"}
    (row,) = cli("report", "run")["tables"]["Results on alfworld generated-valid"]
    assert (row["mix"], row["steps"], row["gain"]["mean"]) == ("1:1:1", 3, 0)


def test_it_resumes_and_its_checkpoint_is_evaluated(run, cli):
    before = run.metrics()
    assert cli("eval", "run", "--limit=2")["settings"]["max_turns"] == 2
    *kept, added = train("run/recipe.yaml", "steps=4").metrics()
    assert kept == before and added["trained_tokens"]
