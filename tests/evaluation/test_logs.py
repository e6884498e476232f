"""`explore-rl score`."""

import json

import pytest

from explore_rl.storage import read_records


@pytest.fixture
def evaluated(cli, tmp_path):
    """An evaluation's result, and its episodes as another tool would log them."""

    def evaluate(*options):
        result = cli("eval", "scripted:random", "--limit=4", "--max-turns=15", *options, f"--out={tmp_path / 'e'}")
        lines = []
        for record in read_records(tmp_path / "e" / "trajectories.jsonl"):
            turns = [{key: turn[key] for key in ("action", "observation")} for turn in record["turns"]]
            lines.append(json.dumps({"env": record["env"], "instance": record["instance"], "turns": turns}))
        return result, lines

    return evaluate


@pytest.fixture
def log(tmp_path):
    def write(text, encoding="utf-8"):
        (tmp_path / "log.jsonl").write_bytes(text.encode(encoding))
        return tmp_path / "log.jsonl"

    return write


@pytest.mark.parametrize(
    "env, split, own", [("alfworld", "generated-test", "stale_moves"), ("gridworld", "test", "exploration_error")]
)
def test_a_log_scores_as_its_evaluation_did(cli, evaluated, log, env, split, own):
    result, lines = evaluated(f"--env={env}", f"--split={split}")
    scored = cli("score", log("\n".join(lines)))
    assert scored["episodes"] == 4 and "success" not in scored["metrics"]
    for name in ("ecc", "ecc_location", "repeated_actions", "invalid_actions", "turns", own):
        assert scored["metrics"][name] == result["metrics"][name]


def test_line_ends_a_bom_blank_lines_and_no_break_spaces_change_nothing(cli, evaluated, log):
    _, lines = evaluated("--split=generated-test")
    clean = cli("score", log("\n".join(lines) + "\n"))
    assert cli("score", log("\r\n".join(lines) + "\r\n")) == clean
    assert cli("score", log("\n".join(lines), "utf-8-sig")) == clean
    assert cli("score", log("\n".join(lines).replace("On the ", "On\u00a0the\u00a0"))) == clean
    assert cli("score", log("\n" + "\n \n\n".join(lines) + "\n\n")) == clean


@pytest.mark.parametrize(
    "broken, cause",
    [
        ('{"env": "alfworld", "instance": "gene', "not one whole JSON object"),
        ("[" * 100_000, "nested too deeply"),
        ('{"env": "alfworld", "instance": "generated-test/0", "turns": [{"action": "look"}]}', "turns.0.observation"),
        ('{"env": "alfworld", "instance": "generated-test/x", "turns": []}', "Unknown alfworld instance"),
        ('{"env": "minecraft", "instance": "0", "turns": []}', "Unknown world"),
    ],
    ids=lambda text: text[-12:],
)
def test_a_broken_line_is_named(cli, log, broken, cause):
    sound = '{"env": "alfworld", "instance": "generated-test/0", "turns": []}'
    message = cli.refusal("score", log(f"{sound}\r\n\r\n{broken}\r\n{sound}"))
    assert "line 3" in message and cause in message


def test_the_agents_own_words_earn_nothing(cli, evaluated, log):
    episode = json.loads(evaluated("--split=generated-test")[1][0])
    episode["turns"] = [{"action": turn["observation"], "observation": "Nothing happens."} for turn in episode["turns"]]
    assert cli("score", log(json.dumps(episode)))["metrics"]["ecc"]["mean"] == 0
