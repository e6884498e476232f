import pytest
from hypothesis import given
from hypothesis import strategies as st

from explore_rl.rollout.replies import parse_action, write_reply

actions = st.from_regex(r"[a-z]{2,8}( [a-z0-9]{1,8}){0,4}", fullmatch=True)


@pytest.mark.parametrize(
    "reply",
    [
        "go to desk 1",
        "  go  to desk 1.\r\n",
        "> go to desk 1",
        "Action: go to desk 1",
        "Thought: The next action: search.\nAction: go to desk 1",
        "Thought: pens lie on desks. Action: go to desk 1",
        "I will search.\r\n\r\n**Action:** `go to desk 1`\r\n",
        "ACTION:\ngo to desk 1",
        "Action: go to desk 1\nYou see a pen 1.\nAction: take pen 1 from desk 1",
        "<think>\nAction: look\n</think>\n\nAction: go to desk 1",
        "still thinking</think>go to desk 1",
        "<think>a desk</think><action>go to desk 1</action>",
    ],
)
def test_forms_that_models_use(reply):
    assert parse_action(reply) == "go to desk 1"


@pytest.mark.parametrize("reply", ["", " \n", "Action:", "Thought: hmm", "look\ninventory", "<think>Action: look"])
def test_replies_with_no_action(reply):
    assert parse_action(reply) == ""


def test_an_action_that_the_token_limit_may_have_cut_is_not_taken():
    assert parse_action("Action: go to cabinet 1", finished=False) == ""  # it might have been cabinet 12
    assert parse_action("go to cabinet 1", finished=False) == ""
    assert parse_action("Action: go to cabinet 1\nAnd th", finished=False) == "go to cabinet 1"


@given(actions, st.booleans())
def test_a_written_reply_reads_back(action, thought):
    assert parse_action(write_reply(action, thought)) == action


@given(st.text(), st.booleans())
def test_any_text_gives_one_trimmed_line(reply, finished):
    action = parse_action(reply, finished)
    assert action == " ".join(action.split())
