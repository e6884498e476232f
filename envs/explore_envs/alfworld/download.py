"""Fetches the official archive. A split's folder appears whole or not at all, and nothing existing is touched."""

import shutil
import zlib
from http.client import HTTPException
from pathlib import Path
from urllib.request import urlopen
from zipfile import BadZipFile, ZipFile

from filelock import FileLock
from rich.console import Console
from rich.progress import DownloadColumn, Progress

from explore_envs.alfworld.data import GAME_FILE, GAMES_FOLDER, SPLITS
from explore_envs.errors import InputError

MAX_BYTES = 2_000_000_000  # of the archive, and of the games in it
_TIMEOUT_SECONDS = 30
_CHUNK_BYTES = 1 << 18


def download(url: str, folder: Path, split: str) -> None:
    """Add every split that `folder` lacks, unless another process adds `split` first."""
    wanted = folder / GAMES_FOLDER / split
    try:
        folder.mkdir(parents=True, exist_ok=True)
        with FileLock(folder / ".explore-rl-download.lock"):
            if not wanted.exists():
                _install(url, folder)
    except (OSError, HTTPException, BadZipFile, zlib.error, ValueError) as error:
        raise InputError(
            f"Could not download ALFWorld's games from {url} into {folder}: {error}. "
            "Unpack that archive there yourself, set ALFWORLD_DATA to a copy, or use a generated split."
        ) from error
    if not wanted.exists():
        raise InputError(f"The archive at {url} has no games in {GAMES_FOLDER}/{split}.")


def _install(url: str, folder: Path) -> None:
    staging = folder / ".explore-rl-download"
    shutil.rmtree(staging, ignore_errors=True)  # left by a process that was killed
    staging.mkdir()
    try:
        with Progress(*Progress.get_default_columns(), DownloadColumn(), console=Console(stderr=True)) as progress:
            _fetch(url, staging / "games.zip", progress)
            _unpack(staging / "games.zip", staging, progress)
        for split in SPLITS:
            source, destination = staging / GAMES_FOLDER / split, folder / GAMES_FOLDER / split
            if source.exists() and not destination.exists():
                destination.parent.mkdir(exist_ok=True)
                source.rename(destination)
    finally:
        shutil.rmtree(staging)


def _fetch(url: str, archive: Path, progress: Progress) -> None:
    with urlopen(url, timeout=_TIMEOUT_SECONDS) as response, archive.open("wb") as file:
        bar = progress.add_task("Downloading ALFWorld", total=int(response.headers.get("Content-Length", 0)) or None)
        while chunk := response.read(_CHUNK_BYTES):
            progress.advance(bar, file.write(chunk))
            if file.tell() > MAX_BYTES:
                raise ValueError(f"the archive is larger than {MAX_BYTES:,} bytes")


def _unpack(archive: Path, destination: Path, progress: Progress) -> None:
    with ZipFile(archive) as files:
        games = [member for member in files.infolist() if member.filename.endswith("/" + GAME_FILE)]
        size = sum(game.file_size for game in games)
        if size > MAX_BYTES:
            raise ValueError(f"the games are larger than {MAX_BYTES:,} bytes")
        bar = progress.add_task("Unpacking", total=size)
        for game in games:
            files.extract(game, destination)
            progress.advance(bar, game.file_size)
