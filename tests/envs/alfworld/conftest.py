import os
from importlib.util import find_spec
from pathlib import Path

import pytest

from explore_envs import load_world
from explore_envs.alfworld.data import SPLITS


def _games_folder(variable):
    if not os.environ.get(variable):
        pytest.skip(f"{variable} is not set")
    return os.environ[variable]


def _on_disk(world, folder):
    """Only splits that are there already: a test never downloads."""
    present = [split for split in SPLITS if Path(folder, "json_2.1.1", split).is_dir()]
    if not present:
        pytest.skip(f"{folder} holds no games")
    return [instance for split in present for instance in world.instances(split)]


@pytest.fixture(scope="session")
def empty_folder(tmp_path_factory):
    return str(tmp_path_factory.mktemp("no-games"))


@pytest.fixture(scope="session")
def world(empty_folder):
    """Generated games only. Its archive does not exist, so nothing can be downloaded."""
    return load_world("alfworld", folder=empty_folder, archive_url=Path(empty_folder, "absent.zip").as_uri())


@pytest.fixture(scope="session")
def games(request, world, empty_folder):
    """A folder, a world on it and its instances, for the source named by an indirect parameter."""
    if request.param == "generated":
        return empty_folder, world, world.instances("generated-test") + world.instances("generated-train")[:1200]
    folder = _games_folder({"official": "ALFWORLD_DATA", "old": "ALFWORLD_OLD_GRAMMAR_DATA"}[request.param])
    official = load_world("alfworld", folder=folder)
    return folder, official, _on_disk(official, folder)


@pytest.fixture(scope="session")
def stock_installed():
    for module in ("alfworld", "textworld", "fast_downward"):
        if find_spec(module) is None:
            pytest.skip("needs the textworld extra")
