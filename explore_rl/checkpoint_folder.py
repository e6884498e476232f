"""What a `checkpoint-N/` folder says about itself, readable without torch."""

import re
from pathlib import Path

from explore_rl.storage import Json, read_record

MANIFEST = "explore_rl.json"


def saved_steps(run: Path) -> list[int]:
    names = (re.fullmatch(r"checkpoint-(\d+)", folder.name) for folder in run.glob("checkpoint-*"))
    return sorted(int(name[1]) for name in names if name)


def checkpoint_path(run: Path, step: int) -> Path:
    return run / f"checkpoint-{step}"


def resolve_policy(source: str) -> str:
    """A run folder stands for its latest checkpoint."""
    steps = saved_steps(Path(source))
    return str(checkpoint_path(Path(source), steps[-1])) if steps else source


def read_manifest(source: str | Path) -> Json | None:
    """The step, recipe and file checksums of a checkpoint; None for a model from elsewhere."""
    path = Path(source) / MANIFEST
    return read_record(path) if path.is_file() else None
