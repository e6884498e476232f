"""Whether playing ahead learns as well as taking turns: a tiny model explores on a real server, with 3 seeds."""

from pathlib import Path
from tempfile import TemporaryDirectory
from typing import Any

from benchmarks.measuring import show
from explore_rl.api import evaluate, train
from explore_rl.cli.output import stdout_reserved
from tests.support import SMALL_RECIPE
from tests.tiny_model import build_tiny_model
from tests.vllm_server import serving

SEEDS, STEPS, GAMES = 3, 30, 300
WARM_START = "warm_start={steps: 80, episodes: 4, learning_rate: 5e-3, policy: random}"


def held_out_ecc(run: Path) -> float:
    """A run's own log would not do: with playing ahead, each row shows weights that are a step older."""
    options: dict[str, Any] = {"mode": "explore", "split": "generated-test", "limit": GAMES, "temperature": 1}
    return float(evaluate(run, **options).summary["metrics"]["ecc"]["mean"])


def main() -> None:
    records = []
    with TemporaryDirectory() as scratch, stdout_reserved():
        blank = build_tiny_model(Path(scratch, "blank"), tie_word_embeddings=False)
        warm = train(SMALL_RECIPE, f"model={blank}", f"output_dir={scratch}/warm", WARM_START, "steps=0").path
        before = held_out_ecc(warm)
        with serving(str(warm / "checkpoint-0"), "float32", "--max-model-len=2048") as server:
            settings = [f"model={warm}", f"sampler={{url: '{server.url}'}}", f"steps={STEPS}"]
            settings += ["rollout.groups=4", "rollout.group_size=6"]
            for seed in range(SEEDS):
                records.append({"seed": seed, "warm start": before})
                for ahead in (0, 1):
                    own = [f"seed={seed}", f"rollout.ahead={ahead}", f"output_dir={scratch}/{seed}-{ahead}"]
                    records[-1][f"rollout.ahead={ahead}"] = held_out_ecc(train(SMALL_RECIPE, *settings, *own).path)
    show(f"ECC on {GAMES} held-out games, after {STEPS} steps", records)


if __name__ == "__main__":
    main()
