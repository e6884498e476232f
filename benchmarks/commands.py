"""The wall time of whole commands, start-up included, on small and large inputs."""

import shlex
import subprocess
import sys
from pathlib import Path
from tempfile import TemporaryDirectory
from time import perf_counter

from benchmarks.measuring import show
from tests.support import SMALL_RECIPE
from tests.tiny_model import build_tiny_model

TRAIN = f"train {shlex.quote(SMALL_RECIPE)} model=model output_dir=run"
COMMANDS = {
    "start-up": "--version",
    "a mistake in a recipe": "train interleave rollout.grups=2",
    "eval, solver, 134 unseen games": "eval scripted:solver --split valid_unseen",
    "eval, explorer, the same": "eval scripted:explorer --split valid_unseen --mode explore",
    "eval, random, the same": "eval scripted:random --split valid_unseen --out small",
    "eval, Explore-then-Act, the same": "eval scripted:explorer --split valid_unseen --mode explore-then-act",
    "eval, 10,000 episodes": "eval scripted:teacher --split train --limit 2000 --samples 5 --out large",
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


def main() -> None:
    records = []
    with TemporaryDirectory() as scratch:
        build_tiny_model(Path(scratch, "model"))
        for name, command in COMMANDS.items():
            start = perf_counter()
            program = [sys.executable, "-m", "explore_rl", *shlex.split(command)]
            done = subprocess.run(program, cwd=scratch, capture_output=True, text=True)
            if bool(done.returncode) != ("mistake" in name):
                raise SystemExit(done.stderr)
            records.append({"command": name, "seconds": perf_counter() - start})
    show("Whole commands", records)


if __name__ == "__main__":
    main()
