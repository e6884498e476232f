"""Failures that end a command with a message, beside the worlds' `InputError` and `SimulatorError`."""


class RunError(RuntimeError):
    """A run cannot go on. The message names the cause, and what was saved is intact."""


class SamplerError(RuntimeError):
    """A request failed for a reason outside the model. Its episode is lost: never scored, never trained on."""


class ContextFull(Exception):
    """The conversation has no room for another message and a whole reply."""


class Stopped(Exception):
    """A signal asked the run to save and exit."""
