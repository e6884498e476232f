import pytest
import torch
from hypothesis import given
from hypothesis import strategies as st
from transformers import AutoConfig, AutoModelForCausalLM

from explore_envs import InputError
from explore_rl.models.loading import check_plain_attention, load_model
from explore_rl.rollout.trajectory import Tokens
from explore_rl.training.packing import Example, PackedBatch, split_batches
from explore_rl.training.scorer import Scorer
from tests.reference import CPU, stock_logprobs, stock_model


@st.composite
def example(draw):
    # So few different tokens that episodes often share prefixes, or are equal.
    ids = draw(st.lists(st.integers(3, 5), min_size=2, max_size=12))
    sampled = sorted({*draw(st.lists(st.integers(1, len(ids) - 1))), len(ids) - 1})
    return Example(Tokens(ids, sampled, [0.0] * len(sampled)), draw(st.floats(-2, 2)))


examples = st.lists(example(), min_size=1, max_size=10)


@pytest.fixture(scope="module")
def models(tiny):
    return Scorer(load_model(tiny, torch.float32, CPU), torch.float32), stock_model(tiny)


@torch.no_grad()
def assert_packed_equals_unpacked(scorer, stock, batch):
    alone = torch.cat([stock_logprobs(stock, each.tokens, 0.7) for each in batch])
    torch.testing.assert_close(scorer(PackedBatch(batch, CPU), 0.7), alone, atol=1e-4, rtol=0)


@given(examples)
def test_packed_equals_unpacked(models, batch):
    assert_packed_equals_unpacked(*models, batch)


@given(examples)
def test_each_distinct_prefix_is_computed_once(batch):
    ((ordered,),) = split_batches(batch, budget=10**6)
    prefixes = {tuple(each.inputs[:end]) for each in batch for end in range(1, len(each.inputs) + 1)}
    assert len(PackedBatch(ordered, CPU).ids) == len(prefixes)


@given(examples, st.integers(1, 30), st.integers(1, 4))
def test_batches_hold_every_episode_once_within_the_budget(episodes, budget, ranks):
    batches = [batch for own in split_batches(episodes, budget, ranks) for batch in own]
    assert sorted(id(each) for batch in batches for each in batch) == sorted(map(id, episodes))
    for batch in batches:
        assert len(PackedBatch(batch, CPU).ids) <= max(budget, len(batch[0].inputs))


def test_ranks_get_even_shares_of_tokens_not_of_episodes():
    lengths = [400, 400, *[20] * 40]
    episodes = [Example(Tokens([index] * size, [size - 1], [0.0])) for index, size in enumerate(lengths)]
    loads = [sum(len(each.inputs) for batch in own for each in batch) for own in split_batches(episodes, 500, 2)]
    assert max(loads) < 1.1 * min(loads)


def small_config(family, **settings):
    sizes = {"hidden_size": 32, "num_hidden_layers": 2, "num_attention_heads": 2, "vocab_size": 16, "pad_token_id": 0}
    if family != "gpt2":
        sizes |= {"intermediate_size": 32, "num_key_value_heads": 1, "head_dim": 16}
    return AutoConfig.for_model(family, **sizes | settings, initializer_range=0.3, bos_token_id=1, eos_token_id=2)


@pytest.mark.parametrize(
    "family, settings",
    [("qwen2", {}), ("qwen3", {}), ("mistral", {}), ("gpt2", {}), ("granite", {"logits_scaling": 4.0})],
)
def test_other_model_families_pack_too(tmp_path, family, settings):
    config = small_config(family, **settings)
    check_plain_attention(config, 512)
    AutoModelForCausalLM.from_config(config).save_pretrained(tmp_path)
    batch = [Example(Tokens(ids, [2, 3], [0.0] * 2)) for ids in ([3, 4, 5, 6], [3, 4, 7, 8], [9, 4, 5, 6])]
    scorer = Scorer(load_model(str(tmp_path), torch.float32, CPU), torch.float32).train()
    assert_packed_equals_unpacked(scorer, stock_model(tmp_path), batch)


@pytest.mark.parametrize(
    "family, settings, cause",
    [
        ("mistral", {"sliding_window": 64}, "max_context=64"),
        ("gemma2", {}, "plain causal attention"),
        ("gpt_oss", {"sliding_window": 4096}, "plain causal attention"),
        ("qwen3_next", {"num_hidden_layers": 4}, "plain causal attention"),
        ("recurrent_gemma", {"num_hidden_layers": 3}, "plain causal attention"),
    ],
)
def test_a_model_that_packing_would_get_wrong_is_refused(family, settings, cause):
    with pytest.raises(InputError, match=cause):
        check_plain_attention(small_config(family, **settings), 512)
