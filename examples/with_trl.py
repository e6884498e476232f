"""Train exploration with stock TRL. Only `explore_envs` is used: its worlds and its ECC.

python examples/with_trl.py MODEL OUTPUT_DIR
"""

import sys
from concurrent.futures import ThreadPoolExecutor
from dataclasses import dataclass, field
from typing import Any

from datasets import Dataset
from trl import GRPOConfig, GRPOTrainer

from explore_envs import Episode, World, cover, load_world


@dataclass
class Row:
    episode: Episode
    observations: list[str]
    prompt: list[int]
    completion: list[int] = field(default_factory=list)
    logprobs: list[float] = field(default_factory=list)
    sampled: list[int] = field(default_factory=list)  # 1 for the model's tokens, 0 for the world's

    def extend(self, ids: list[int], sampled: bool, logprobs: list[float] | None = None) -> None:
        self.completion += ids
        self.sampled += [int(sampled)] * len(ids)
        self.logprobs += logprobs or [0.0] * len(ids)


@dataclass
class Exploration:
    """A `rollout_func` whose prompts are instance ids. It writes ChatML, as Qwen and SmolLM do."""

    world: World
    turns: int
    system: str = "You act in a text world.\n{instructions}\nReply with one action."
    opening: str = "You have no task. Explore.\n\n{opening}"

    def __call__(self, prompts: list[str], trainer: Any) -> dict[str, Any]:
        tokenizer = trainer.processing_class

        def start(instance: str) -> Row:
            episode = self.world.start(instance, explore=True)
            messages = [
                {"role": "system", "content": self.system.format(instructions=self.world.instructions)},
                {"role": "user", "content": self.opening.format(opening=episode.observation)},
            ]
            prompt = tokenizer.apply_chat_template(messages, add_generation_prompt=True, tokenize=False)
            return Row(episode, [episode.observation], tokenizer.encode(prompt))

        def act(row: Row, reply: list[int], logprobs: list[float] | None) -> None:
            row.extend(reply, sampled=True, logprobs=logprobs)
            observation = row.episode.step(tokenizer.decode(reply, skip_special_tokens=True).strip()).observation
            row.observations.append(observation)
            if len(row.observations) <= self.turns:
                closing = "" if reply[-1] == tokenizer.eos_token_id else "<|im_end|>"
                message = f"{closing}\n<|im_start|>user\n{observation}<|im_end|>\n<|im_start|>assistant\n"
                row.extend(tokenizer.encode(message), sampled=False)

        with ThreadPoolExecutor(len(prompts) if self.world.blocking else 1) as threads:
            rows = list(threads.map(start, prompts))
            for _ in range(self.turns):
                # TRL's own sampling, with vLLM or with `generate`. It has no public name.
                histories = [row.prompt + row.completion for row in rows]
                replies, logprobs, _ = trainer._generate_single_turn(histories, None, 1)
                list(threads.map(act, rows, replies, logprobs or [None] * len(rows)))
        for row in rows:
            row.episode.close()
        pairs = zip(prompts, rows, strict=True)
        return {
            "prompt_ids": [row.prompt for row in rows],
            "completion_ids": [row.completion for row in rows],
            "logprobs": [row.logprobs for row in rows],
            "env_mask": [row.sampled for row in rows],
            "ecc": [cover(self.world.checkpoints(instance), row.observations).ecc for instance, row in pairs],
        }


def ecc_reward(ecc: list[float | None], **_: Any) -> list[float | None]:
    return ecc


def train(model: str, output_dir: str) -> GRPOTrainer:
    world = load_world("alfworld")
    trainer = GRPOTrainer(
        model=model,
        args=GRPOConfig(output_dir, max_steps=3, max_completion_length=12, bf16=False, logging_steps=1),
        train_dataset=Dataset.from_dict({"prompt": world.instances("generated-train")}),
        rollout_func=Exploration(world, turns=5),
        reward_funcs=ecc_reward,
    )
    trainer.train()
    return trainer


if __name__ == "__main__":
    train(*sys.argv[1:])
