"""Checkpoints on disk, in a folder named after everything they depend on."""

import hashlib
import json
import os
import tempfile
from collections.abc import Callable
from contextlib import suppress
from dataclasses import astuple
from functools import cache
from pathlib import Path

from explore_envs.coverage import Checkpoint
from explore_envs.scienceworld.jvm import package_folder
from explore_envs.scienceworld.tasks import Setup


def cached(setup: Setup, extract: Callable[[], list[Checkpoint]]) -> list[Checkpoint]:
    root = Path(os.environ.get("XDG_CACHE_HOME") or Path.home() / ".cache") / "explore-rl" / "scienceworld"
    path = root / _fingerprint() / (setup.simplifications or "plain") / f"{setup.task}-{setup.variation}.json"
    with suppress(OSError, ValueError, TypeError):  # a missing or damaged file is made again
        if rows := json.loads(path.read_bytes()):
            return [Checkpoint(*row) for row in rows]
    checkpoints = extract()
    with suppress(OSError):  # a cache that cannot be written only costs time
        path.parent.mkdir(parents=True, exist_ok=True)
        with tempfile.NamedTemporaryFile("w", dir=path.parent, suffix=".partial", delete=False) as file:
            json.dump([astuple(checkpoint) for checkpoint in checkpoints], file)
        Path(file.name).replace(path)
    return checkpoints


@cache
def _fingerprint() -> str:
    """Changes with the jar, and with the code that runs it and reads it."""
    code = [Path(__file__).with_name(f"{name}.py") for name in ("cache", "checkpoints", "jvm", "simulator", "text")]
    files = [package_folder("scienceworld") / "scienceworld.jar", *code]
    return hashlib.sha256(b"".join(file.read_bytes() for file in files)).hexdigest()[:16]
