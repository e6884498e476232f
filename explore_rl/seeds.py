"""Seeds derived from names, so that no random state has to be carried or saved."""

from hashlib import blake2b


def derive_seed(*parts: int | str) -> int:
    """A 63-bit seed that depends on every part, and is the same in every process."""
    return int.from_bytes(blake2b(repr(parts).encode(), digest_size=8).digest()) >> 1
