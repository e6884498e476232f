"""The oracle: reads the hidden state, rehearses each way to the goal on our engine, and plays the shortest."""

from collections.abc import Iterator, Sequence
from itertools import permutations, product

from explore_envs.alfworld.engine import Engine
from explore_envs.alfworld.game import APPLIANCES, Game

_MAX_CANDIDATES = 4


class _Rehearsal:
    def __init__(self, game: Game, history: Sequence[str]) -> None:
        self.game = game
        self.engine = Engine(game)
        self.plan: list[str] = []
        for action in history:
            self.engine.step(action)

    def do(self, action: str) -> None:
        if not self.engine.won():
            self.plan.append(action)
            self.engine.step(action)

    def approach(self, place: str, open_it: bool) -> None:
        if self.game.locations[place] != self.engine.location:
            self.do("go to " + place)
        if open_it and place in self.engine.closed:
            self.do("open " + place)

    def holders(self, thing: str) -> list[str]:
        return [place for place, things in self.engine.contents.items() if thing in things]

    def put(self, thing: str, place: str) -> None:
        self.approach(place, open_it=True)
        self.do(self.game.dialect.put(thing, place))

    def fetch(self, thing: str) -> None:
        held = self.engine.held
        if held == thing:
            return
        if held:
            for place in [place for place in self.game.locations if self.game.accepts(place, held)][:1]:
                self.put(held, place)
        source = min(self.holders(thing), key=self.engine.closed.__contains__)
        self.approach(source, open_it=True)
        self.do(f"take {thing} from {source}")

    def light(self, thing: str, lamp: str) -> None:
        self.fetch(thing)
        self.approach(self.holders(lamp)[0], open_it=self.game.needs_open)
        self.do("use " + lamp)

    def deliver(self, thing: str, target: str) -> None:
        if thing in self.engine.delivered(target):
            return
        self.fetch(thing)
        verb = self.game.goal.task_type
        if verb in APPLIANCES and thing not in self.engine.treated[verb]:
            for appliance in [place for place, does in self.game.appliances.items() if does == verb][:1]:
                self.approach(appliance, open_it=self.game.needs_open)
                self.do(f"{verb} {thing} with {appliance}")
        self.put(thing, target)


def _rehearsals(game: Game, history: Sequence[str]) -> Iterator[_Rehearsal]:
    goal = game.goal
    things = game.of_kind(goal.thing, game.objects)[:_MAX_CANDIDATES]
    if goal.task_type == "look":
        for thing, lamp in product(things, game.of_kind(goal.target, game.objects)):
            rehearsal = _Rehearsal(game, history)
            rehearsal.light(thing, lamp)
            yield rehearsal
        return
    targets = game.of_kind(goal.target, game.locations)[:_MAX_CANDIDATES]
    for chosen, target in product(permutations(things, 2 if goal.task_type == "pick-two" else 1), targets):
        rehearsal = _Rehearsal(game, history)
        for thing in chosen:
            rehearsal.deliver(thing, target)
        yield rehearsal


def solve(game: Game, history: Sequence[str] = ()) -> list[str]:
    """Actions that win after `history`, or none if the goal is out of reach."""
    # A goal that holds already is noticed only on the next step.
    plans = [rehearsal.plan or ["look"] for rehearsal in _rehearsals(game, history) if rehearsal.engine.won()]
    return min(plans, key=len, default=[])
