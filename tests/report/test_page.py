"""The report, in a real browser. These skip where no Chromium is on PATH."""

import shutil
from contextlib import contextmanager

import pytest

from explore_rl.api import evaluate
from explore_rl.storage import read_records, write_records
from tests.support import train

HOSTILE = '</script><img src=x onerror="document.title=1"><b>$x$ & co'


@pytest.fixture(scope="module")
def browser():
    playwright = pytest.importorskip("playwright.sync_api")
    program = shutil.which("chromium") or shutil.which("google-chrome") or pytest.skip("needs Chromium")
    return playwright.sync_playwright, program


@contextmanager
def opened(browser, path):
    """Playwright runs an event loop of its own, so nothing can be played while a page is open."""
    start, program = browser
    with start() as playwright:
        page, problems = playwright.chromium.launch(executable_path=program).new_page(offline=True), []
        page.on("pageerror", lambda error: problems.append(error))
        page.on("request", lambda request: request.url == path.as_uri() or problems.append(request.url))
        page.goto(path.as_uri())
        page.wait_for_selector(".side:last-child .turn")
        yield page
        assert problems == []


def test_two_runs_are_tabled_drawn_and_shown_side_by_side(browser, warm, tmp_path, cli):
    runs = [
        train(warm, tmp_path / "runs" / name, f"mix={mix}", "eval.every=2")
        for name, mix in {"task": "1:0", "even": "1:1"}.items()
    ]
    file = runs[1].evaluations(2) / "1-alfworld-explore" / "trajectories.jsonl"
    records = list(read_records(file))
    for record in records:
        record["turns"][0] |= {"reply": HOSTILE, "action": HOSTILE, "observation": HOSTILE}
    write_records(file, records)
    cli("report", tmp_path / "runs", f"--out={tmp_path / 'report.html'}", f"--tables={tmp_path / 'tables'}")
    assert "\n'1:1," in (tmp_path / "tables" / "results-on-alfworld-generated-valid.csv").read_text()

    with opened(browser, tmp_path / "report.html") as page:
        assert page.locator("table").first.locator("tbody th").all_inner_texts() == ["1:0", "1:1"]
        assert page.evaluate("[...document.images].map((image) => image.naturalWidth > 300)") == [True] * 3
        episode = max(records, key=lambda record: record["ecc"])
        page.select_option("#instance", f"alfworld {episode['instance']}")
        page.wait_for_function(
            "text => document.querySelector('.episode').innerText.includes(text)", arg=episode["opening"][-90:]
        )
        left, right = page.locator(".side").all()
        assert [side.locator("select").input_value().split()[0] for side in (left, right)] == ["even", "task"]
        left.locator("select").select_option("even · step-000002 · explore · try 1")
        turns = left.locator(".turn").all()
        for number, turn in [*enumerate(turns[: len(episode["turns"]) + 1]), (-1, turns[-1])]:
            names = [mark["name"] for mark in episode["checkpoints"] if mark["turn"] == number]
            assert turn.locator(".mark").all_inner_texts() == names
        assert turns[1].inner_text().count(HOSTILE) == 2 and page.title() == "explore-rl report"


def test_the_grid_world_is_pictured(browser, tmp_path, cli):
    evaluate("scripted:forgetful-50", env="gridworld", limit=2, out=tmp_path / "walks")
    cli("report", tmp_path / "walks", f"--out={tmp_path / 'report.html'}")
    with opened(browser, tmp_path / "report.html") as page:
        page.wait_for_function("document.querySelector('.episode img').naturalWidth > 100")
        assert "exploration error" in page.locator("thead").first.inner_text()
