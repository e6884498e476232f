import csv
import io

import pytest

from explore_rl.api import evaluate
from explore_rl.report.tables import Table

ESTIMATE = {"mean": 0.5, "low": 0.25, "high": 0.75}


def test_a_spreadsheet_gets_numbers_as_numbers_and_text_as_text():
    table = Table("T", ["name", "gain"], [["=1+1", ESTIMATE], ["5:1", None], ["a,\nb", ESTIMATE | {"mean": -0.5}]])
    assert list(csv.reader(io.StringIO(table.csv()))) == [
        ["name", "gain", "gain low", "gain high"],
        ["'=1+1", "0.5", "0.25", "0.75"],
        ["'5:1", "", "", ""],
        ["a,\nb", "-0.5", "0.25", "0.75"],
    ]


def test_markdown_keeps_text_as_text():
    row = Table("T", ["name", "ECC"], [["<b>|[a](b)\nc", ESTIMATE]]).markdown().splitlines()[-1]
    assert row == r"| \<b\>\|[a]\(b) c | 0.500 [0.250, 0.750] |"


def test_policies_are_compared_in_pairs(cli, tmp_path):
    summaries = {
        name: evaluate(
            f"scripted:{name}", split="generated-test", mode="explore", limit=20, budget=8, out=tmp_path / "e" / name
        ).summary
        for name in ("explorer", "random")
    }
    tables = cli("report", tmp_path / "e", f"--out={tmp_path / 'report.html'}")["tables"]
    (row,) = tables["Differences from scripted:explorer on alfworld generated-test"]
    explorer, random = (summary["metrics"]["ecc"] for summary in summaries.values())
    assert row["ECC"]["mean"] == pytest.approx(random["mean"] - explorer["mean"]) and row["ECC"]["high"] < 0
    assert row["ECC"]["high"] - row["ECC"]["low"] < sum(each["high"] - each["low"] for each in (explorer, random))
    against = ("report", tmp_path / "e", f"--out={tmp_path / 'report.html'}", "--against")
    (flipped,) = cli(*against, "scripted:random")["tables"][
        "Differences from scripted:random on alfworld generated-test"
    ]
    assert flipped["ECC"]["low"] == pytest.approx(-row["ECC"]["high"])
    assert "Did you mean 'scripted:random'" in cli.refusal(*against, "scripted:randon")


def test_a_folder_with_nothing_to_report_is_named(cli, tmp_path):
    assert "holds no run" in cli.refusal("report", tmp_path)
