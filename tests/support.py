"""Small runs of the real command."""

import socket
from pathlib import Path

from explore_rl.cli import main
from explore_rl.run_folder import RunFolder

ROOT = Path(__file__).parents[1]
SMALL_RECIPE = str(ROOT / "tests" / "small.yaml")


def run_command(*arguments):
    try:
        main([str(argument) for argument in arguments])
    except SystemExit as stop:
        return stop.code
    raise AssertionError("the command always exits")


def train_arguments(model, folder, *overrides):
    return ["train", SMALL_RECIPE, f"model={model}", f"output_dir={folder}", *overrides]


def train(model, folder, *overrides):
    assert run_command(*train_arguments(model, folder, *overrides)) == 0
    return RunFolder(Path(folder))


def timeless(run):
    return [{key: value for key, value in row.items() if not key.startswith("seconds")} for row in run.metrics()]


def weights(checkpoint):
    from safetensors.torch import load_file

    (file,) = Path(checkpoint).glob("*.safetensors")
    return load_file(file)


def same_weights(first, second):
    ours, theirs = weights(first), weights(second)
    return ours.keys() == theirs.keys() and all(ours[name].equal(theirs[name]) for name in ours)


def free_port():
    with socket.socket() as listener:
        listener.bind(("127.0.0.1", 0))
        return listener.getsockname()[1]


def tie_odd_groups(trajectory):
    """A reward term under which even groups never tie, and odd ones always do."""
    return -trajectory.ecc if trajectory.group % 2 else trajectory.member / 7
