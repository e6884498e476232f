"""Recognises the domains and grammars whose rules and texts our engine reproduces, and refuses all others."""

import re
from functools import lru_cache
from hashlib import sha256

from explore_envs.alfworld.game import Dialect
from explore_envs.errors import InputError

OLD_PUT = "put {o} in/on {r}"
OLD_TO_NEW = {
    OLD_PUT: "move {o} to {r}",
    "You put the {o.name} in/on the {r.name}.": "You move the {o.name} to the {r.name}.",
    "You arrive at {lend.name}.": "You arrive at {r.name}.",
}
HELP_TEXT = re.compile(r'Available commands:[^"]*')

# What every release has in common, once comments, white space and the differences above are set aside.
_DOMAIN_DIGEST = "ad3ba518468a4a37"
_GRAMMAR_DIGEST = "5102a0330767c554"
_SINK_CLEANS = "(receptacleType?rSinkType)"
_HELP_ACTION = "(:actionhelp:parameters(?a-agent):precondition():effect(and(checked?a)))"


def _digest(text: str) -> str:
    return sha256(text.encode()).hexdigest()[:16]


@lru_cache(maxsize=8)
def recognise(domain: str, grammar: str) -> Dialect:
    """The dialect of a domain and of a grammar whose task sentence has been removed."""
    rules = "".join(re.sub(r";.*", "", domain).split())
    if _digest(rules.replace(_SINK_CLEANS, "").replace(_HELP_ACTION, "")) != _DOMAIN_DIGEST:
        raise InputError("its PDDL domain is not that of a known ALFWorld release")

    texts, _, help_rule = grammar.replace("\r\n", "\n").partition("action help {")
    old_wording = OLD_PUT in texts
    consistent = all((old in texts) == old_wording and (new in texts) != old_wording for old, new in OLD_TO_NEW.items())
    for old, new in OLD_TO_NEW.items():
        texts = texts.replace(old, new)
    help_text = HELP_TEXT.search(help_rule)
    help_agrees = (help_text is not None) == (_HELP_ACTION in rules)
    if not consistent or not help_agrees or _digest(" ".join(texts.split())) != _GRAMMAR_DIGEST:
        raise InputError("its grammar is not that of a known ALFWorld release")
    return Dialect(old_wording, help_text and help_text[0].replace("\\n", "\n"), _SINK_CLEANS in rules)
