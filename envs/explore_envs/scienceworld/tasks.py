"""ScienceWorld's tasks, official splits and simplifications, known without starting Java."""

import re
from dataclasses import dataclass

from explore_envs.errors import InputError, unknown

SPLITS = ("train", "dev", "test")
SIMPLIFICATIONS = (
    "easy",
    "noElectricalAction",
    "openContainers",
    "openDoors",
    "selfWateringFlowerPots",
    "teleportAction",
)
EASY = {"noElectricalAction", "openDoors", "selfWateringFlowerPots", "teleportAction"}
VARIATIONS = {
    "boil": 30,
    "change-the-state-of-matter-of": 30,
    "chemistry-mix": 32,
    "chemistry-mix-paint-secondary-color": 36,
    "chemistry-mix-paint-tertiary-color": 36,
    "find-animal": 300,
    "find-living-thing": 300,
    "find-non-living-thing": 300,
    "find-plant": 300,
    "freeze": 30,
    "grow-fruit": 126,
    "grow-plant": 126,
    "identify-life-stages-1": 14,
    "identify-life-stages-2": 10,
    "inclined-plane-determine-angle": 168,
    "inclined-plane-friction-named-surfaces": 1386,
    "inclined-plane-friction-unnamed-surfaces": 162,
    "lifespan-longest-lived": 125,
    "lifespan-longest-lived-then-shortest-lived": 125,
    "lifespan-shortest-lived": 125,
    "measure-melting-point-known-substance": 436,
    "measure-melting-point-unknown-substance": 300,
    "melt": 30,
    "mendelian-genetics-known-plant": 120,
    "mendelian-genetics-unknown-plant": 480,
    "power-component": 20,
    "power-component-renewable-vs-nonrenewable-energy": 20,
    "test-conductivity": 900,
    "test-conductivity-of-unknown-substances": 600,
    "use-thermometer": 540,
}


@dataclass(frozen=True, slots=True)
class Setup:
    """Everything that decides how an episode begins."""

    task: str
    variation: int
    simplifications: str  # as the simulator takes them: joined with commas


def split_instances(split: str) -> list[str]:
    """Of each task's variations, the first half trains, the next quarter is dev and the rest test."""
    if split not in SPLITS:
        raise unknown("scienceworld split", split, SPLITS)
    instances: list[str] = []
    for task, count in VARIATIONS.items():
        quarter = count // 4
        bounds = {"train": (0, 2 * quarter), "dev": (2 * quarter, 3 * quarter), "test": (3 * quarter, count)}
        instances += (f"{task}/{variation}" for variation in range(*bounds[split]))
    return instances


def parse_simplifications(text: str) -> list[str]:
    names = {name.strip() for name in text.split("+")} - {""}
    for name in sorted(names):
        if name not in SIMPLIFICATIONS:
            raise unknown("simplification", name, SIMPLIFICATIONS)
    # The simulator understands "easy" only on its own, so spell it out.
    return sorted(names - {"easy"} | EASY if "easy" in names else names)


def parse_instance(instance: str, simplifications: list[str]) -> Setup:
    task, _, variation = instance.partition("/")
    if task not in VARIATIONS:
        raise unknown("scienceworld task", task, VARIATIONS)
    # The simulator would take any number, and answer every action with an error message.
    if not re.fullmatch("0|[1-9][0-9]{0,8}", variation) or int(variation) >= VARIATIONS[task]:
        raise InputError(f"Unknown instance {instance!r}. This task has {task}/0 to {task}/{VARIATIONS[task] - 1}.")
    needs_wiring = task.startswith(("power-component", "test-conductivity"))
    kept = [name for name in simplifications if not (needs_wiring and name == "noElectricalAction")]
    return Setup(task, int(variation), ",".join(kept))
