"""The stale score: how much a walk has gone over the same ground, in any world that has places."""

from collections import Counter
from collections.abc import Hashable, Iterable
from itertools import groupby

FREE_USES = 2  # going into a dead end and coming back is no waste


class StaleScore:
    """The score of one walk, kept in constant time a move: the loops it closed, plus each use of a link or a place
    beyond the second. Start a new one whenever the agent makes progress."""

    def __init__(self, start: Hashable) -> None:
        self.value = 0
        self._here = start
        self._visits = Counter([start])
        self._uses: Counter[frozenset[Hashable]] = Counter()

    def move(self, place: Hashable) -> bool:
        """Extend the walk to `place`, and say whether the score rose."""
        link = frozenset((self._here, place))
        self._here = place
        self._uses[link] += 1
        self._visits[place] += 1
        uses, visits = self._uses[link], self._visits[place]
        closes_loop = uses == 1 and visits > 1
        rise = closes_loop + (uses > FREE_USES) + (visits > FREE_USES)
        self.value += rise
        return rise > 0


def stale_share(places: Iterable[str]) -> float | None:
    """The share of moves that raised the stale score, or None without moves. Reaching a new place is progress.

    The walk begins at the first place, and staying in a place is not a move.
    """
    walk = [place for place, _ in groupby(places)]
    if len(walk) < 2:
        return None
    score, visited, stale_moves = StaleScore(walk[0]), {walk[0]}, 0
    for place in walk[1:]:
        if place in visited:
            stale_moves += score.move(place)
        else:
            visited.add(place)
            score = StaleScore(place)
    return stale_moves / (len(walk) - 1)
