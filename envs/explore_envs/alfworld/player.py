"""What the explorer and the teacher share: they act, then learn from the answer."""

from collections.abc import Container

from explore_envs.alfworld.episode import AlfEpisode
from explore_envs.alfworld.game import kind_of
from explore_envs.alfworld.knowledge import Knowledge
from explore_envs.world import Script


class Player:
    """Holds an episode's turns but not its game, so that it cannot read hidden state."""

    def __init__(self, episode: AlfEpisode) -> None:
        self.turns = episode.turns
        self.known = Knowledge(episode.opening)

    def do(self, action: str) -> Script:
        yield action
        self.known.observe(self.turns[-1])

    def places_of_kind(self, kind: str) -> list[str]:
        return [place for place in self.known.places if kind_of(place) == kind]

    def sightings(self, kinds: Container[str]) -> list[tuple[str, str]]:
        """Each object seen of these kinds, with its receptacle."""
        contents = self.known.contents
        return [(thing, place) for place, things in contents.items() for thing in things if kind_of(thing) in kinds]
