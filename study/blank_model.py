"""Writes the study's model with random weights: four layers, and a token for each word or name in ALFWorld.

python study/blank_model.py FOLDER
"""

import sys
from collections.abc import Iterator
from pathlib import Path

import torch
from tokenizers import Regex, Tokenizer, models, normalizers, pre_tokenizers, trainers
from transformers import PreTrainedTokenizerFast, Qwen3Config, Qwen3ForCausalLM

from explore_envs import load_world
from explore_rl.recipe import Agent
from explore_rl.rollout.job import Job
from explore_rl.rollout.knowledge import digest
from explore_rl.rollout.loop import play
from explore_rl.rollout.policies import ScriptedPolicy
from explore_rl.storage import staged

# The tokenizer skips words that tell nothing, which makes an episode a third as long.
FILLER = (
    r"-= welcome[\s\S]*?you see|you arrive at \w+ \d+\.|the \w+ \d+ is open\. in it|\b(a|and|the|you|see|your|is)\b"
)
TOKEN = r"go to|[a-z]+ \d+|[a-z]+"
TEMPLATE = "{% for m in messages[1:] %}{{ m.content }}{{ '<end>' if m.role == 'assistant' else '<act>' }}{% endfor %}"


def training_text() -> Iterator[str]:
    yield "explore notes done"
    world = load_world("alfworld")
    instances = [*world.instances("train")[::3], *world.instances("generated-train")[:500]]
    jobs = [Job(world, instance, kind, 60, 0) for instance in instances for kind in ("task", "explore")]
    for trajectory in play(ScriptedPolicy(Agent(), "teacher"), jobs):
        yield from (trajectory.opening, digest(world, trajectory))
        yield from (text for exchange in trajectory.exchanges for text in exchange)


def build_tokenizer() -> PreTrainedTokenizerFast:
    words = Tokenizer(models.WordLevel(unk_token="<unknown>"))
    words.normalizer = normalizers.Sequence([normalizers.Lowercase(), normalizers.Replace(Regex(FILLER), "")])
    words.pre_tokenizer = pre_tokenizers.Split(Regex(TOKEN), "removed", invert=True)
    special = ["<unknown>", "<act>", "<end>"]
    words.train_from_iterator(training_text(), trainers.WordLevelTrainer(special_tokens=special, show_progress=False))
    return PreTrainedTokenizerFast(tokenizer_object=words, eos_token="<end>", chat_template=TEMPLATE)


def build_model(tokenizer: PreTrainedTokenizerFast) -> Qwen3ForCausalLM:
    torch.manual_seed(0)
    shape = {"hidden_size": 128, "intermediate_size": 256, "num_hidden_layers": 4, "head_dim": 32}
    shape |= {"num_attention_heads": 4, "num_key_value_heads": 4}
    ends = {"bos_token_id": None, "eos_token_id": tokenizer.eos_token_id}
    settings: dict[str, object] = {"vocab_size": len(tokenizer), "tie_word_embeddings": True, "initializer_range": 0.04}
    settings |= {"rope_parameters": {"rope_type": "default", "rope_theta": 1e6}}  # leaves more of a head to content
    model = Qwen3ForCausalLM(Qwen3Config.from_dict(shape | ends | settings))
    # "apple 2" starts near "apple" and "apple 1", so that rare numbers are understood too.
    embeddings, first_of_kind = model.model.embed_tokens.weight.data, dict[str, torch.Tensor]()
    for token, index in sorted(tokenizer.get_vocab().items()):
        kind = first_of_kind.setdefault(token.split()[0], embeddings[index].clone())
        embeddings[index] = 0.8 * kind + 0.6 * embeddings[index]
    # Heads start out attending to like tokens and copying them. Otherwise the model never learns, in the time it
    # has, to notice the goal's object in a list.
    for attention in (layer.self_attn for layer in model.model.layers):
        value = torch.nn.init.orthogonal_(attention.v_proj.weight.data, gain=0.45)
        attention.o_proj.weight.data.copy_(0.5 * value.T)
        attention.k_proj.weight.data.add_(attention.q_proj.weight.data).mul_(0.7)
    return model


if __name__ == "__main__":
    with staged(Path(sys.argv[1])) as folder:
        vocabulary = build_tokenizer()
        vocabulary.save_pretrained(folder)
        build_model(vocabulary).save_pretrained(folder)
