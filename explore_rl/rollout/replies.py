"""The form of a reply: how to ask for it, write it and read it."""

import re

DONE = "done"

_LABELLED = re.compile(r"(?:^|(?<=[.!?] ))[ \t*#>-]*action[ \t*]*:[\s*]*(.*)(\n)?", re.IGNORECASE | re.MULTILINE)
_TAGGED = re.compile(r"<action>([^<]*)</action>", re.IGNORECASE)


def reply_form(thought: bool) -> str:
    if thought:
        return "Reply in two lines:\nThought: one short sentence\nAction: one action"
    return "Reply with one action."


def write_reply(action: str, thought: bool) -> str:
    """A scripted policy's reply. It has no thought to give."""
    return f"Action: {action}" if thought else action


def after_thinking(reply: str) -> str:
    """What follows a model's long reasoning: nothing, if that never ended."""
    answer = reply.rpartition("</think>")[2]
    return "" if "<think>" in answer else answer


def parse_action(reply: str, finished: bool = True) -> str:
    """The action in a reply, or "" if it has none. An action that the token limit may have cut is none."""
    answer = after_thinking(reply)
    if tagged := _TAGGED.search(answer):
        action = tagged[1]
    elif labelled := _LABELLED.search(answer):
        # The first, since a model that runs on goes on to invent the world's answers and its own next actions.
        action = labelled[1] if finished or labelled[2] else ""
    else:
        is_bare = finished and "\n" not in answer.strip() and not answer.lstrip().lower().startswith("thought:")
        action = answer if is_bare else ""
    return " ".join(action.split()).strip("`*\"'>. ")
