import io
import json
import subprocess
import sys
import time
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer
from threading import Thread
from zipfile import ZIP_DEFLATED, ZipFile

import pytest

from explore_envs import InputError, load_world
from explore_envs.alfworld import download

SOLVABLE, UNSOLVABLE = json.dumps({"solvable": True}), json.dumps({"solvable": False})
FILES = {
    "train/pick-Mug-1/trial_2/game.tw-pddl": SOLVABLE,
    "train/pick-Mug-1/trial_1/game.tw-pddl": SOLVABLE,
    "train/pick-Mug-1/trial_3/game.tw-pddl": UNSOLVABLE,
    "train/pick-Mug-1/trial_4/game.tw-pddl": json.dumps({"solvable": False, "walkthrough": ["look"] * 2000}),
    "train/pick-Mug-1/trial_5/traj_data.json": "{}",
    "train/pick-AppleSliced-1/trial_1/game.tw-pddl": SOLVABLE,
    "valid_seen/pick-Pen-2/trial_1/game.tw-pddl": SOLVABLE,
}
TRAIN = ["train/pick-Mug-1/trial_1", "train/pick-Mug-1/trial_2"]


def archive(files):
    buffer = io.BytesIO()
    with ZipFile(buffer, "w", ZIP_DEFLATED) as zipped:
        for name, text in files.items():
            zipped.writestr("json_2.1.1/" + name, text)
    return buffer.getvalue()


class Handler(BaseHTTPRequestHandler):
    def do_GET(self):
        self.server.requests += 1
        time.sleep(self.server.delay)
        self.send_response(self.server.status)
        self.send_header("Content-Length", str(len(self.server.body) + self.server.missing_bytes))
        self.end_headers()
        self.wfile.write(self.server.body)

    def log_message(self, *args):
        pass


@pytest.fixture
def server():
    with ThreadingHTTPServer(("127.0.0.1", 0), Handler) as server:
        vars(server).update(body=archive(FILES), status=200, missing_bytes=0, delay=0, requests=0)
        server.url = f"http://127.0.0.1:{server.server_port}/games.zip"
        Thread(target=server.serve_forever, args=[0.01]).start()
        yield server
        server.shutdown()


@pytest.fixture
def fresh_world(server, tmp_path, monkeypatch):
    monkeypatch.setenv("ALFWORLD_DATA", str(tmp_path / "data"))
    return lambda: load_world("alfworld", archive_url=server.url)


def visible(tmp_path):
    return [path.name for path in (tmp_path / "data").iterdir() if path.suffix != ".lock"]


def test_first_use_downloads_once_and_lists_only_played_games(fresh_world, server, tmp_path, capsys):
    assert fresh_world().instances("train") == TRAIN
    assert fresh_world().instances("valid_seen") == ["valid_seen/pick-Pen-2/trial_1"]
    assert (server.requests, visible(tmp_path)) == (1, ["json_2.1.1"])
    output = capsys.readouterr()
    assert output.out == ""
    assert "Downloading ALFWorld" in output.err


def test_generated_games_need_no_download(fresh_world, server, tmp_path):
    fresh_world().start("generated-test/0")
    assert (server.requests, list(tmp_path.iterdir())) == (0, [])


@pytest.mark.parametrize(
    "fault",
    [
        {"status": 404},
        {"body": archive(FILES)[:300], "missing_bytes": 500},
        {"body": b"<html>Sign in to this network</html>"},
        {"body": archive(FILES).replace(b"PK\x03\x04", b"PK\x03\x05")},
    ],
    ids=["not found", "cut short", "not a zip", "damaged"],
)
def test_a_failed_download_leaves_nothing_and_can_be_repeated(fresh_world, server, tmp_path, fault):
    healthy = {key: getattr(server, key) for key in fault}
    vars(server).update(fault)
    with pytest.raises(InputError, match="Could not download"):
        fresh_world().instances("train")
    assert visible(tmp_path) == []
    vars(server).update(healthy)
    assert fresh_world().instances("train") == TRAIN


@pytest.mark.parametrize(("limit", "what"), [(100, "archive is"), (10_000, "games are")])
def test_an_oversized_archive_is_refused(fresh_world, monkeypatch, limit, what):
    monkeypatch.setattr(download, "MAX_BYTES", limit)
    with pytest.raises(InputError, match=f"{what} larger"):
        fresh_world().instances("train")


def test_a_split_that_the_archive_lacks_is_an_error(fresh_world):
    with pytest.raises(InputError, match=r"has no games in json_2.1.1/valid_unseen"):
        fresh_world().instances("valid_unseen")


def test_the_users_files_are_left_alone(fresh_world, tmp_path):
    theirs = tmp_path / "data/json_2.1.1/valid_seen/notes.txt"
    theirs.parent.mkdir(parents=True)
    theirs.write_text("mine")
    assert fresh_world().instances("train") == TRAIN
    with pytest.raises(InputError, match="holds no solvable"):
        fresh_world().instances("valid_seen")
    assert (list(theirs.parent.iterdir()), theirs.read_text()) == ([theirs], "mine")


def test_what_a_killed_download_left_is_not_installed(fresh_world, tmp_path):
    stale = tmp_path / "data/.explore-rl-download/json_2.1.1/train/half/trial/game.tw-pddl"
    stale.parent.mkdir(parents=True)
    stale.write_text(SOLVABLE)
    assert fresh_world().instances("train") == TRAIN


def test_two_processes_download_once(server, tmp_path):
    server.delay = 1
    program = "import sys, explore_envs; print(*explore_envs.load_world(sys.argv[1]).instances('train'))"
    command = [sys.executable, "-c", program, f"alfworld,folder={tmp_path},archive_url={server.url}"]
    processes = [subprocess.Popen(command, stdout=subprocess.PIPE, text=True) for _ in range(2)]
    assert [process.communicate()[0].split() for process in processes] == [TRAIN, TRAIN]
    assert server.requests == 1
