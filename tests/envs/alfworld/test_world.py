import json
import shutil
import subprocess
import sys
from collections import Counter
from pathlib import Path

import pytest

from explore_envs import Exchange, InputError, load_world
from explore_envs.alfworld.dialects import OLD_TO_NEW
from tests.envs.alfworld.walks import play, sample

official_games = pytest.mark.parametrize("games", ["official"], indirect=True)


def copy_game(games, folder, name="valid_seen/task-1/trial"):
    source, _, instances = games
    path = folder / "json_2.1.1" / name / "game.tw-pddl"
    path.parent.mkdir(parents=True)
    return shutil.copy(Path(source, "json_2.1.1", instances[0], "game.tw-pddl"), path)


def test_exploring_shows_no_goal_and_cannot_be_won(world):
    task, won = play(world, "generated-test/0", "solver", 50)
    tour, won_exploring = play(world, "generated-test/0", "solver", 50, explore=True)
    assert (won, won_exploring) == (True, False)
    assert task.turns == tour.turns
    assert task.opening == f"{tour.opening}\n\nYour task is to: {task.game.goal.sentence}"


def test_episodes_of_one_game_share_no_state(world):
    assert (
        play(world, "generated-test/4", "solver", 50)[0].turns == play(world, "generated-test/4", "solver", 50)[0].turns
    )


@pytest.mark.parametrize(
    ("action", "observation", "kind", "place"),
    [
        ("go to desk 1", "You arrive at desk 1. On the desk 1, you see nothing.", "other", "desk 1"),
        ("go to safe 1", "You arrive at loc 7. The safe 1 is closed.", "other", "safe 1"),
        ("go to desk 1", "Nothing happens.\r\n", "invalid", None),
        (" examine desk 1", "On the desk 1, you see nothing.", "information", None),
        ("inventory", "You are not carrying anything.", "information", None),
        ("look around", "Nothing happens.", "invalid", None),
    ],
)
def test_turns_are_classified_from_their_text(world, action, observation, kind, place):
    turn = Exchange(action, observation)
    assert (world.classify(turn), world.place(turn)) == (kind, place)


def test_perturbations_ride_on_splits_and_ids(world):
    instance = world.instances("generated-test+moved")[17]
    assert instance == "generated-test/17+moved"
    assert (world.task_type(instance), world.cluster(instance)) == ("pick-two", "generated-test/17")
    assert world.validation_split("generated-train+moved") == "generated-valid+moved"
    assert world.validation_split("train") == "valid_seen"


@official_games
def test_official_ids_give_scene_and_task_type(games):
    _, world, instances = games
    unseen = [instance for instance in instances if instance.startswith("valid_unseen/")]
    assert sorted(Counter(map(world.task_type, unseen)).values()) == [17, 18, 21, 23, 24, 31]
    assert len(set(map(world.cluster, unseen))) == 4
    assert all(world.task_type(i) == world.game(i).goal.task_type for i in sample(instances, 100))


@pytest.mark.parametrize(("games", "form"), [("official", "move O to P"), ("old", "put O in/on P")], indirect=["games"])
def test_instructions_fit_the_data_and_generated_games_follow(games, form):
    _, world, instances = games
    assert form in world.instructions
    for instance in (next(i for i in instances if world.task_type(i) == "pick"), "generated-test/0"):
        assert play(world, instance, "solver", 50)[0].turns[-1].action.split()[0] == form.split()[0]


@pytest.mark.parametrize(
    ("instance", "message"),
    [
        ("generated-test/300", "generated-test/0 to generated-test/299"),
        ("generated-test/07", "generated-test/0 to"),
        ("generated-test", "generated-test/0 to"),
        ("generated-tst/1", "Did you mean 'generated-test'"),
        ("generated-test/1+move", "Did you mean 'moved'"),
        ("generated-test/1+", "perturbation"),
        ("", "Unknown alfworld split"),
    ],
)
def test_bad_ids_are_refused(world, instance, message):
    with pytest.raises(InputError, match=message):
        world.start(instance)


def test_an_unknown_engine_is_refused():
    with pytest.raises(InputError, match="Did you mean 'textworld'"):
        load_world("alfworld,engine=textwrld")


@official_games
@pytest.mark.parametrize("name", ["task-1/trail", "../valid_seen/task-1/trial", "task-1", "x" * 300 + "/y", "a/\0"])
def test_unknown_official_ids_are_refused(games, tmp_path, name):
    copy_game(games, tmp_path)
    with pytest.raises(InputError, match=r"(mean '|from: )valid_seen/task-1/trial"):
        load_world("alfworld", folder=str(tmp_path)).start("valid_seen/" + name)


@official_games
@pytest.mark.parametrize(
    ("old", "new", "message"),
    [
        ("(not (isCool ?o))", "", "domain is not that of a known"),
        ("You pick up the", "You grab the", "grammar is not that of a known"),
        ("(:init", "(:init (opened agent1)", "no ALFWorld game has: opened"),
        ("(:goal", "(:goal (or", "none of ALFWorld's six"),
        ("Your task is to", "Do", "no task sentence"),
        ('"solvable": true', '"solvable": false', "unsolvable"),
        ('"pddl_problem"', '"problem"', "not a well-formed"),
        ('{"pddl_domain"', "{", "not a well-formed"),
        pytest.param("(:init", "(:init" + " " * 5_000_000, "larger than", id="huge"),
    ],
)
def test_a_game_we_cannot_play_exactly_is_refused(games, tmp_path, old, new, message):
    path = copy_game(games, tmp_path)
    path.write_text(path.read_text().replace(old, new))
    with pytest.raises(InputError, match=message) as raised:
        load_world("alfworld", folder=str(tmp_path)).start("valid_seen/task-1/trial")
    assert str(path) in str(raised.value)


@official_games
def test_a_game_saved_with_a_bom_and_crlf_reads_the_same(games, tmp_path):
    path = copy_game(games, tmp_path)
    game = json.loads(path.read_text())
    game |= {key: game[key].replace("\n", "\r\n") for key in ("pddl_domain", "grammar", "pddl_problem")}
    path.write_text(json.dumps(game, indent=2, sort_keys=True), encoding="utf-8-sig", newline="\r\n")
    world = load_world("alfworld", folder=str(tmp_path))
    assert [world.game(instance) for instance in world.instances("valid_seen")] == [games[1].game(games[2][0])]


@official_games
def test_grammars_cannot_be_mixed_in_one_folder(games, tmp_path):
    copy_game(games, tmp_path)
    path = copy_game(games, tmp_path, "valid_seen/task-2/trial")
    for old, new in OLD_TO_NEW.items():
        path.write_text(path.read_text().replace(new, old))
    world = load_world("alfworld", folder=str(tmp_path))
    with pytest.raises(InputError, match="mixes games"):
        list(map(world.start, world.instances("valid_seen")))


def test_loading_the_world_imports_nothing_heavy(empty_folder):
    program = "import sys, explore_envs; explore_envs.load_world('alfworld', folder=sys.argv[1]); print(*sys.modules)"
    modules = subprocess.check_output([sys.executable, "-c", program, empty_folder], text=True).split()
    assert "explore_envs.alfworld.engine" in modules
    assert not {"torch", "numpy", "textworld", "rich", "filelock", "urllib.request"}.intersection(modules)
