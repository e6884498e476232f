"""Many isolated games in one JVM.

The jar keeps a game's random generator, object counter and simplifications in statics, so a JVM runs one game at a
time and swaps those three. Games skip the stock wrapper's step, which is mostly spent listing valid actions.
"""

import json
import re
from dataclasses import dataclass
from typing import NamedTuple

from explore_envs.errors import SimulatorError
from explore_envs.scienceworld.jvm import JavaObject, Jvm
from explore_envs.scienceworld.tasks import Setup
from explore_envs.scienceworld.text import BROKEN, SWALLOWED


class Reply(NamedTuple):
    text: str
    score: int | None  # out of 100, negative for a failed task; None if the action left the game alone


@dataclass(slots=True)
class Game:
    setup: Setup
    interface: JavaObject  # the jar's AgentInterface
    generator: JavaObject
    next_object_id: int = 0


class Simulator:
    """Call its methods inside `jvm.calls()`."""

    def __init__(self, timeout: float) -> None:
        self.jvm = jvm = Jvm(timeout)
        self._current: Game | None = None
        self._simplifications = ""
        with jvm.calls():
            self._loader = jvm.keep(jvm.java.scienceworld.runtime.pythonapi.PythonInterface())
            self._random = jvm.keep(jvm.singleton("scala.util.Random"))
            self._generator_field = jvm.keep(jvm.private_field("scala.util.Random", "self"))
            self._object_ids = jvm.keep(jvm.singleton("util.UniqueIdentifier"))
            self._simplifier = jvm.keep(jvm.singleton("main.scala.scienceworld.runtime.SimplifierProcessor"))
            self._parser = jvm.keep(jvm.singleton("scienceworld.input.InputParser"))
            self._actions = jvm.keep(jvm.singleton("scienceworld.input.ActionDefinitions"))
            self._as_text = jvm.keep(jvm.function("scienceworld.actions.PossibleAction", "mkHumanReadableStr"))
            object_class = jvm.java.Class.forName("scienceworld.struct.EnvObject")
            self._of_objects = jvm.keep(jvm.java.scala.reflect.ClassTag.apply(object_class))
            breaks = jvm.singleton("scala.util.control.Breaks")
            self._loop_ended = jvm.keep(getattr(breaks, "scala$util$control$Breaks$$breakException")())
            # The loop in the jar's step that runs an action and ticks the world. The name holds for the pinned jar.
            self._run_queued = getattr(jvm.java.scienceworld.runtime.AgentInterface, "$anonfun$step$1")
            self._as_view = jvm.keep(jvm.singleton("scala.collection.SeqView").canBuildFrom())
            self._new_text = jvm.java.scala.collection.mutable.StringBuilder
            self._new_generator = jvm.java.java.util.Random
            self._wrap_array = jvm.java.scala.Predef.genericWrapArray

    def load(self, setup: Setup) -> Game:
        generator = self.jvm.keep(self._build(setup, gold=False))
        self._current = Game(setup, self.jvm.keep(self._loader.agentInterface().get()), generator)
        return self._current

    def release(self, game: Game) -> None:
        self.jvm.release(game.interface)
        self.jvm.release(game.generator)

    def gold_path(self, setup: Setup) -> list[str]:
        self._build(setup, gold=True)
        return self._lines(self._loader.goldActionsStr())

    def step(self, game: Game, action: str) -> Reply:
        from py4j.protocol import Py4JJavaError

        match action.strip().lower():
            case "help":
                forms = "\n\t".join(self._lines(game.interface.getPossibleActions()))
                return Reply(f"Possible actions: \n\t{forms}", None)
            case "objects":
                self._enter_to_list(game.setup)
                names = "\n\t".join(self._lines(game.interface.getPossibleObjects()))
                return Reply(f"Possible object references: \n\t{names}", None)
            case "task":
                return Reply(f"Task description:\n{game.interface.getTaskDescription()}", None)
        if self._current is not game:
            self._enter(game.setup, game.generator)
            getattr(self._object_ids, "count_$eq")(game.next_object_id)
            self._current = game
        try:
            text = self._act(game, action)
        except Py4JJavaError:
            return Reply(BROKEN, -100)
        return Reply(text or SWALLOWED, round(100 * game.interface.task().goalSequence().score()))

    def _act(self, game: Game, action: str) -> str:
        """The jar's step, without its search of the whole house for what the action names. Only teleports need that."""
        from py4j.protocol import Py4JJavaError

        interface, teleports = game.interface, "teleport" in action.lower()
        parsed = interface.processUserInput(action, interface.universe() if teleports else interface.agent())
        if not parsed._1():
            return str(parsed._2())
        written = self._new_text()
        try:
            self._run_queued(interface, written)
        except Py4JJavaError as error:
            if not self._loop_ended.equals(error.java_exception):  # Scala leaves a loop by throwing
                raise
        return re.sub(" +", " ", written.toString().strip())

    def valid_actions(self, game: Game) -> list[str]:
        return sorted(self._listed(game).mkString("\n").splitlines())

    def random_action(self, game: Game, share: float) -> str:
        """The valid action that far along the list, which is long and so stays in Java."""
        listed = self._listed(game)
        return str(listed.apply(int(share * listed.length())))

    def _listed(self, game: Game) -> JavaObject:
        """The jar's own list spends most of its time naming every object in the house, which only teleports need."""
        self._enter_to_list(game.setup)
        interface, parser = game.interface, game.interface.inputParser()
        if "teleportAction" in game.setup.simplifications or parser.isInAmbiguousState():
            return self._wrap_array(interface.getValidActionObjectCombinations())
        room = interface.getAgentVisibleObjects(False)._2()
        objects = self._parser.collectObjects(room, False).toArray(self._of_objects)
        names = parser.getAllUniqueReferentsLUTObjList(objects, room, True, True)
        actions = self._actions.mkPossibleActions(interface.agent(), objects, objects, names, names)
        return self._wrap_array(actions).view().map(self._as_text, self._as_view)  # only what is read becomes text

    def actions_within_reach(self, game: Game) -> list[str]:
        """The jar also lists what closed containers hold. That gives it away, and the jar's parser refuses it."""
        if game.interface.inputParser().isInAmbiguousState():
            return self.valid_actions(game)
        self._enter_to_list(game.setup)
        listed = json.loads(game.interface.getValidActionObjectCombinationsJSON())["validActions"]
        agent = game.interface.agent()
        room, inventory = agent.getContainer().get(), agent.getInventoryContainer()
        reachable = {room.uuid(), inventory.uuid()}
        for container in (room, inventory):
            objects = self._parser.collectAccessibleObjects(container, True).iterator()
            while objects.hasNext():
                reachable.add(objects.next().uuid())
        return sorted(each["action"] for each in listed if reachable.issuperset(each["obj_ids"]))

    def _build(self, setup: Setup, gold: bool) -> JavaObject:
        generator = self._new_generator()  # the loader seeds it
        self._enter(setup, generator)
        if error := self._loader.load(setup.task, setup.variation, setup.simplifications, gold):
            raise SimulatorError(f"ScienceWorld could not load {setup.task}/{setup.variation}: {error}")
        return generator

    def _enter_to_list(self, setup: Setup) -> None:
        """Choosing names for a list draws random numbers, which must not be the game's."""
        self._enter(setup, self._new_generator(0))

    def _enter(self, setup: Setup, generator: JavaObject) -> None:
        if self._current is not None:
            self._current.next_object_id = self._object_ids.count()
            self._current = None
        self._generator_field.set(self._random, generator)
        if setup.simplifications != self._simplifications:
            self._simplifier.parseSimplificationStr(setup.simplifications)
            self._simplifications = setup.simplifications

    def _lines(self, strings: JavaObject) -> list[str]:
        """One reply for the whole array, where iterating would take one for each string."""
        joined: str = self._wrap_array(strings).mkString("\n")
        return joined.splitlines()
