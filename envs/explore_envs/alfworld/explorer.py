"""The reference explorer: tours every receptacle, then tries every verb, from observations and valid actions."""

from bisect import bisect
from collections import Counter
from collections.abc import Iterable

from explore_envs.alfworld.episode import AlfEpisode
from explore_envs.alfworld.game import APPLIANCES, KNIVES, kind_of
from explore_envs.alfworld.household import KINDS_WITH_TRAIT, PORTABLE_KINDS
from explore_envs.alfworld.player import Player
from explore_envs.world import Script


class Explorer(Player):
    def __init__(self, episode: AlfEpisode) -> None:
        super().__init__(episode)
        self._actions = episode.actions
        self._valid = self._actions()
        self._portable: dict[str, tuple[str, str]] = {}  # kind -> one such object, and where it lies
        self._appliances: list[tuple[str, str]] = []  # a verb, and a receptacle that performs it

    def play(self) -> Script:
        yield from self._tour()
        for verb, kind in APPLIANCES.items():
            self._appliances += [(verb, place) for place in self.places_of_kind(kind)[:1]]
        while not self.known.held and (untried := [kind for kind in self._portable if self._promise(kind)]):
            yield from self._try_out(*self._portable.pop(max(untried, key=self._promise)))

    def do(self, action: str) -> Script:
        yield from super().do(action)
        self._valid = self._actions()

    def _offered(self, *prefixes: str) -> list[str]:
        valid = self._valid  # sorted, so those with one prefix stand together
        found: list[str] = []
        for prefix in prefixes:
            found += valid[bisect(valid, prefix) : bisect(valid, prefix + "~")]
        return found

    def _do_first(self, *prefixes: str) -> Script:
        for action in self._offered(*prefixes)[:1]:
            yield from self.do(action)

    def _go(self, place: str) -> Script:
        if "go to " + place in self._valid:
            yield from self.do("go to " + place)

    def _tour(self) -> Script:
        places = [action.split(" ", 1)[1].removeprefix("to ") for action in self._offered("go to ", "examine ")]
        # Tables and counters show the most at a glance, and a room has few of each, but many cabinets and drawers.
        copies = Counter(map(kind_of, places))
        for place in sorted(places, key=lambda place: copies[kind_of(place)]):
            if place not in self.known.contents:
                yield from self._go(place)
                yield from self._search_here()

    def _search_here(self) -> Script:
        """Look into every receptacle at this location."""
        for action in self._offered("open "):
            yield from self.do(action)
        for action in self._offered("examine "):
            place = action.removeprefix("examine ")
            if place not in self.known.contents:
                yield from self.do(action)
        if "use" not in self.known.worked:
            yield from self._do_first("use ")
        for action in self._offered("take "):
            thing, _, place = action.removeprefix("take ").partition(" from ")
            self._portable.setdefault(kind_of(thing), (thing, place))

    def _treatments(self, kind: str) -> list[tuple[str, str]]:
        """The untried verbs that may work on a kind of object, each with its appliance."""
        return [
            (verb, place)
            for verb, place in self._appliances
            if verb not in self.known.worked and (kind not in PORTABLE_KINDS or kind in KINDS_WITH_TRAIT[verb + "able"])
        ]

    def _promise(self, kind: str) -> float:
        """About how many new verbs an object of this kind would show. An unfamiliar kind is a long shot."""
        worked = self.known.worked
        verbs = len(self._treatments(kind)) + ("move" not in worked)
        # Knives go last, once food has been put down within reach.
        return verbs * (1 if kind in PORTABLE_KINDS else 0.2) + 0.1 * (kind in KNIVES and "slice" not in worked)

    def _try_out(self, thing: str, source: str) -> Script:
        yield from self._go(source)
        yield from self.do(f"take {thing} from {source}")
        for verb, appliance in self._treatments(kind_of(thing)):
            yield from self._go(appliance)
            yield from self._do_first(verb + " ")
        if kind_of(thing) in KNIVES and "slice" not in self.known.worked:
            food = [place for _, place in self.sightings(KINDS_WITH_TRAIT["sliceable"])]
            yield from self._do_somewhere([*food, *self.known.places], "slice ")
        yield from self._do_somewhere([source, *self.known.places], "move ", "put ")

    def _do_somewhere(self, places: Iterable[str], *prefixes: str) -> Script:
        """Take a matching action here, or else at the first of `places` that offers one."""
        for place in dict.fromkeys(places):
            if self._offered(*prefixes):
                break
            yield from self._go(place)
        yield from self._do_first(*prefixes)
