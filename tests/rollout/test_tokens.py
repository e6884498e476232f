"""Token in, token out: what is trained on is what was sampled, in the context it was sampled in."""

from itertools import groupby

import pytest

from explore_rl.models.loading import load_tokenizer
from explore_rl.rollout.chat_format import ChatFormat
from tests.reference import play_step, small_recipe, torch_policy


def replies(tokens):
    runs = groupby(enumerate(tokens.sampled), key=lambda pair: pair[1] - pair[0])
    return [[tokens.ids[at] for _, at in run] for _, run in runs]


@pytest.mark.parametrize("model", ["tiny", "warm"])
def test_exactly_the_sampled_ids_are_trained_on_in_their_own_context(model, request):
    recipe, served = small_recipe(request.getfixturevalue(model)), []
    policy = torch_policy(recipe)
    sample = policy.sampler.sample

    async def record(request):
        served.append((request.episode, request.prompt, completion := await sample(request)))
        return completion

    policy.sampler.sample = record
    for index, trajectory in enumerate(play_step(recipe, policy)):
        own = [(prompt, completion.ids) for episode, prompt, completion in served if episode == index]
        tokens = trajectory.tokens
        assert tokens.sampled == [len(prompt) + at for prompt, ids in own for at in range(len(ids))]
        assert all(tokens.ids[: len(prompt + ids)] == prompt + ids for prompt, ids in own)
    if model == "tiny":  # its noise makes the cases that matter
        chat, sampled = policy.chat, [completion.ids for *_, completion in served]
        assert any(chat.encode_reply(chat.decode_reply(ids))[:-1] != ids for ids in sampled)
        assert any(ids[-1] not in chat.stop_ids for ids in sampled)


def test_a_full_context_is_an_ending_that_keeps_what_was_earned(warm):
    trajectories = play_step(small_recipe(warm, "rollout.max_context=400", "rollout.explore_budget=50"))
    assert {each.ending for each in trajectories} == {"context_full"}
    assert all(300 < len(each.tokens.ids) <= 400 for each in trajectories)
    assert all(len(replies(each.tokens)) == len(each.turns) for each in trajectories)
    assert max(each.ecc for each in trajectories) > 0


@pytest.fixture(params=["tiny", "qwen3", "qwen2_5", "llama3"])
def tokenizer(request, tiny):
    """Our tokenizer, under chat templates that real models use."""
    from trl import chat_template_utils

    tokenizer = load_tokenizer(tiny)
    if request.param != "tiny":
        tokenizer.chat_template = getattr(chat_template_utils, f"{request.param}_chat_template")
    if request.param == "llama3":
        tokenizer.add_special_tokens({"bos_token": "<|begin_of_text|>", "eos_token": "<|eot_id|>"})
    return tokenizer


def conversation(chat, reply, message="next"):
    ids = chat.opening("rules", "first") + reply
    return ids + chat.following(ids[-1], message)


@pytest.mark.parametrize("closed", [True, False])
def test_appending_gives_the_templates_own_text(tokenizer, closed):
    chat = ChatFormat(tokenizer, thinking=True)
    history = [("system", "rules"), ("user", "first"), ("assistant", "look"), ("user", "next")]
    messages = [{"role": role, "content": content} for role, content in history]
    whole = tokenizer.apply_chat_template(messages, tokenize=False, add_generation_prompt=True, enable_thinking=True)
    assert tokenizer.decode(conversation(chat, chat.encode_reply("look")[: None if closed else -1])) == whole


def test_earlier_thinking_stays_in_the_context(tokenizer):
    chat = ChatFormat(tokenizer, thinking=True)
    assert "my plan" in tokenizer.decode(conversation(chat, chat.encode_reply("<think>my plan</think>look")))


def test_text_that_spells_a_special_token_stays_text(tokenizer):
    chat = ChatFormat(tokenizer)
    plain, forged = (conversation(chat, chat.encode_reply("look"), text) for text in ("a", tokenizer.eos_token))
    assert forged.count(tokenizer.eos_token_id) == plain.count(tokenizer.eos_token_id)
