"""Finds runs and evaluations in folders, and puts their results under common names."""

import math
import os
import re
from bisect import bisect
from collections import defaultdict
from collections.abc import Iterator, Sequence
from dataclasses import dataclass, field
from functools import cached_property
from itertools import accumulate
from pathlib import Path

from explore_envs import InputError
from explore_rl.evaluation.diagnostics import DIAGNOSTICS
from explore_rl.evaluation.results import RESULTS, Row, read_rows
from explore_rl.recipe_file import flatten, resolve
from explore_rl.run_folder import MAY_CHANGE, RunFolder
from explore_rl.storage import Json, read_record

BEHAVIOUR = (*DIAGNOSTICS, "stale_moves")
_INCIDENTAL = re.compile(r"base_url|agent\.sampler\..*|env|split|mode|policy")


@dataclass
class Evaluation:
    folder: Path

    @cached_property
    def summary(self) -> Json:
        return read_record(self.folder / RESULTS)

    @property
    def settings(self) -> Json:
        return dict(self.summary["settings"])

    @property
    def place(self) -> str:
        """Evaluations of one place face the same instances, so they can be compared."""
        return f"{self.settings['env'].partition(',')[0]} {self.settings['split']}"


def evaluations_in(stage: Path) -> list[Evaluation]:
    return [Evaluation(path.parent) for path in sorted(stage.glob(f"*/{RESULTS}"))]


def headline_rows(evaluations: Sequence[Evaluation], seed: int = 0) -> dict[str, list[Row]]:
    """For each place, one row a try. `success_direct` and `success_informed` say which success is meant.

    ECC comes from exploring, and behaviour from the task, where an evaluation has them.
    """
    merged: dict[str, dict[tuple[str, int], Row]] = defaultdict(dict)
    for evaluation in evaluations:
        mode, rows = evaluation.settings["mode"], merged[evaluation.place]
        for row in read_rows(evaluation.folder):
            values = dict(row.values)
            if "success" in values:
                values["success_direct" if mode == "direct" else "success_informed"] = values["success"]
            known = rows.setdefault((row.instance, row.member), row._replace(values={}, seed=seed))
            known.curves.update(row.curves)
            for name, value in values.items():
                is_second_best = mode == ("direct" if name.startswith("ecc") else "explore")
                if not (is_second_best and name in known.values):
                    known.values[name] = value
    return {place: list(rows.values()) for place, rows in merged.items()}


@dataclass
class Subject:
    """A run, or a policy that was evaluated on its own."""

    folder: Path
    settings: Json  # flat: whatever might set it apart from the others
    evaluations: list[Evaluation]  # its latest
    run: RunFolder | None = None
    metrics: list[Json] = field(default_factory=list)
    seed: int = 0
    name: str = ""
    arm: str = ""  # subjects of one arm differ only by seed


def steps_at_equal_tokens(runs: Sequence[RunFolder]) -> list[int]:
    """How many steps each run took within the tokens that the cheapest spent in all."""
    spent = [[0, *accumulate(row["tokens"] for row in run.metrics())] for run in runs]
    return [bisect(own, min(other[-1] for other in spent)) - 1 for own in spent]


def find_subjects(folders: Sequence[Path], equal_tokens: bool = False) -> list[Subject]:
    found: dict[Path, Subject] = {}
    for folder in folders:
        subjects = list(_search(folder))
        if not subjects:
            raise InputError(f"{folder} holds no run and no finished evaluation.")
        found |= {subject.folder.resolve(): subject for subject in subjects}
    if equal_tokens:
        runs = [subject.run for subject in found.values() if subject.run]
        found |= {
            run.path.resolve(): _read_run(run, at) for run, at in zip(runs, steps_at_equal_tokens(runs), strict=True)
        }
    root = os.path.commonpath([path.parent for path in found]) if found else ""
    for path, subject in found.items():
        subject.name = str(path.relative_to(root))
    subjects = list(found.values())
    _name_arms([subject for subject in subjects if subject.run], "mix")
    _name_arms([subject for subject in subjects if not subject.run], "policy")
    return subjects


def by_arm(subjects: Sequence[Subject]) -> dict[str, list[Subject]]:
    arms: dict[str, list[Subject]] = defaultdict(list)
    for subject in subjects:
        arms[subject.arm].append(subject)
    return arms


def _search(folder: Path) -> Iterator[Subject]:
    if (run := RunFolder(folder)).exists():
        yield _read_run(run)
    elif (folder / RESULTS).is_file():
        evaluation = Evaluation(folder)
        own = evaluation.settings
        options = dict(option.split("=", 1) for option in own["env"].split(",")[1:])
        settings = {key.removeprefix("agent."): value for key, value in flatten(own) if not _INCIDENTAL.fullmatch(key)}
        yield Subject(folder, {"policy": own["policy"], **options, **settings}, [evaluation])
    else:
        for child in sorted(folder.iterdir(), key=_in_number_order):
            if child.is_dir() and not child.is_symlink() and not child.name.startswith("."):
                yield from _search(child)


def _in_number_order(path: Path) -> list[str]:
    return [part.zfill(20) if part.isdecimal() else part for part in re.split(r"(\d+)", path.name)]


def _read_run(run: RunFolder, last_step: float = math.inf) -> Subject:
    recipe, metrics = run.recipe(), run.metrics()
    # A sweep's final evaluation outranks the monitoring of the same step.
    stages = sorted(run.path.glob("evals/*-[0-9]*[0-9]"), key=lambda stage: (stage.name[-6:], "final" in stage.name))
    latest = next(
        (stage for stage in reversed(stages) if int(stage.name[-6:]) <= last_step and evaluations_in(stage)), None
    )
    settings = {
        key: value for key, value in flatten(resolve(recipe)) if not MAY_CHANGE.fullmatch(key) and key != "seed"
    }
    settings["step"] = int(latest.name[-6:]) if latest else len(metrics)
    return Subject(run.path, settings, evaluations_in(latest) if latest else [], run, metrics, recipe.seed)


def _name_arms(subjects: Sequence[Subject], lead: str) -> None:
    """Name each subject's arm by its `lead` setting, and by whichever others differ among these subjects."""
    keys = dict.fromkeys(key for subject in subjects for key in subject.settings if key != lead)
    varied = [key for key in keys if len({subject.settings.get(key) for subject in subjects}) > 1]
    lengths = {(subject.settings[lead], len(subject.metrics)) for subject in subjects}
    if len(lengths) == len(dict(lengths)):
        varied = [key for key in varied if key != "step"]  # the mix already implies it
    taken: set[tuple[str, int, str, str]] = set()
    for subject in subjects:
        details = [f"{key}={subject.settings[key]}" for key in varied if key in subject.settings]
        subject.arm = " ".join([str(subject.settings[lead]), *details])
        claims = {(subject.arm, subject.seed, each.place, each.settings["mode"]) for each in subject.evaluations}
        if claims & taken:  # a repeat is not another seed, and must not narrow an interval
            subject.arm += f" ({subject.name})"
        taken |= claims
