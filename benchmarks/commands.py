"""The wall time of whole commands, start-up included, on small and large inputs."""

import argparse
import os
import shlex
import subprocess
import sys
from pathlib import Path
from tempfile import TemporaryDirectory
from time import perf_counter

from benchmarks.measuring import show
from explore_rl.storage import Json
from tests.support import ROOT, SMALL_RECIPE
from tests.tiny_model import build_tiny_model

TRAIN = f"train {shlex.quote(SMALL_RECIPE)} model=model output_dir=run"
SCIENCEWORLD = "eval scripted:explorer --env scienceworld --split test --limit 30 --mode explore"
COMMANDS = {
    "start-up": "--version",
    "a mistake in a recipe": "train interleave rollout.grups=2",
    "eval, solver, 134 unseen games": "eval scripted:solver --split valid_unseen",
    "eval, explorer, the same": "eval scripted:explorer --split valid_unseen --mode explore",
    "eval, random, the same": "eval scripted:random --split valid_unseen --out small",
    "eval, Explore-then-Act, the same": "eval scripted:explorer --split valid_unseen --mode explore-then-act",
    "eval, 10,000 episodes": "eval scripted:teacher --split train --limit 2000 --samples 5 --out large",
    "eval, explorer, 30 ScienceWorld instances": SCIENCEWORLD,
    "eval, explorer, 30 ScienceWorld instances, 1,000 turns": f"{SCIENCEWORLD} --budget 1000",
    "score, 134 episodes": "score small/trajectories.jsonl",
    "score, 10,000 episodes": "score large/trajectories.jsonl",
    "report, 134 episodes": "report small --out small.html",
    "report, 10,000 episodes": "report large --out large.html",
    "train a tiny model, 2 steps, and save": TRAIN,
    "resume it for 1 more": f"{TRAIN} steps=3",
    "eval it, 12 games": "eval run --limit 12",
    "export it": "export run",
    "sweep, 2 cells of it": f"sweep {shlex.quote(SMALL_RECIPE)} model=model mix=1:0,0:1 rollout.knowledge=digest",
}


def time_commands(checkout: Path, names: list[str]) -> list[float]:
    seconds = []
    with TemporaryDirectory() as scratch:
        build_tiny_model(Path(scratch, "model"))
        environment = os.environ | {"PYTHONPATH": f"{checkout}:{checkout}/envs", "XDG_CACHE_HOME": f"{scratch}/cache"}
        for name in names:
            start = perf_counter()
            program = [sys.executable, "-m", "explore_rl", *shlex.split(COMMANDS[name])]
            done = subprocess.run(program, cwd=scratch, env=environment, capture_output=True, text=True)
            if bool(done.returncode) != ("mistake" in name):
                raise SystemExit(done.stderr)
            seconds.append(perf_counter() - start)
    return seconds


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--only", default="", help="the commands with this in their names")
    parser.add_argument("--beside", type=Path, help="a checkout of another release, to time as well")
    options = parser.parse_args()
    names = [name for name in COMMANDS if options.only in name]
    seconds = time_commands(ROOT, names)
    records: list[Json] = [{"command": name, "seconds": own} for name, own in zip(names, seconds, strict=True)]
    if options.beside:
        for record, theirs in zip(records, time_commands(options.beside.resolve(), names), strict=True):
            record |= {"the other release": theirs, "ratio": theirs / record["seconds"]}
    show("Whole commands", records)


if __name__ == "__main__":
    main()
