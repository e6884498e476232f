"""Expands `key=a,b` arguments into every combination."""

import math
import re
from collections.abc import Mapping, Sequence
from itertools import product

from explore_envs import InputError
from explore_rl.seeds import derive_seed

MAX_CELLS = 1000


def parse_axes(arguments: Sequence[str]) -> dict[str, list[str]]:
    axes: dict[str, list[str]] = {}
    for argument in arguments:
        key, equals, text = argument.partition("=")
        values = [text] if key.startswith("prompts.") else _split_values(text)
        if not equals or not all(values):
            raise InputError(f"Write values to try as key=a,b with no spaces. Got: {argument}")
        if key in axes or len(set(values)) < len(values):
            raise InputError(f"{key} or one of its values is given twice.")
        axes[key] = values
    return axes


def combinations(axes: Mapping[str, Sequence[str]]) -> list[dict[str, str]]:
    if (count := math.prod(map(len, axes.values()))) > MAX_CELLS:
        raise InputError(f"That is {count:,} combinations, and the limit is {MAX_CELLS:,}.")
    return [dict(zip(axes, values, strict=True)) for values in product(*axes.values())]


def as_overrides(choice: Mapping[str, str]) -> list[str]:
    return [f"{key}={value}" for key, value in choice.items()]


def as_flags(options: Mapping[str, object]) -> list[str]:
    given = {key.replace("_", "-"): value for key, value in options.items() if value is not None and value is not False}
    return [f"--{key}" if value is True else f"--{key}={value}" for key, value in given.items()]


def folder_name(choice: Mapping[str, str]) -> str:
    """Readable, safe on any file system, and different for different choices."""
    name = re.sub(r"(?<=\d):(?=\d)", "-", "_".join(as_overrides(choice)))  # a mix
    safe = re.sub(r"[^\w=.+-]+", "-", name)[:120]
    return safe if safe == name else f"{safe}-{derive_seed(name) % 16**6:06x}"


def _split_values(text: str) -> list[str]:
    """Split at commas, but not those inside a YAML list or mapping."""
    values, depth = [""], 0
    for character in text:
        depth += (character in "[{") - (character in "]}")
        if character == "," and depth == 0:
            values.append("")
        else:
            values[-1] += character
    return [value.strip() for value in values]
