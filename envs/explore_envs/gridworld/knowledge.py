"""What an agent can know from what it has seen. The metric, the harness and the reference policies all build on it."""

from explore_envs.gridworld.grid import Cell, Node, neighbour
from explore_envs.gridworld.walker import Sight


class Knowledge:
    def __init__(self) -> None:
        self.open: set[Cell] = set()  # visited, or seen from a visited cell
        self.frontier: set[Cell] = set()
        self.visited: dict[Cell, Sight] = {}
        self.found: dict[Cell, Node] = {}
        self.active: set[str] = set()

    def see(self, sight: Sight) -> None:
        if sight.cell not in self.visited:
            self.visited[sight.cell] = sight
            around = {neighbour(sight.cell, move) for move in sight.moves}
            self.frontier |= around - self.open
            self.frontier.discard(sight.cell)
            self.open |= around | {sight.cell}
        if sight.node:
            self.found[sight.cell] = sight.node
            if sight.state != "locked":
                self.active.add(sight.node.name)

    def forget(self, cell: Cell) -> None:
        """Lose the visit to a cell and the node on it, so that it looks unexplored again."""
        del self.visited[cell]
        self.found.pop(cell, None)
        self.frontier.add(cell)

    def ready(self) -> dict[str, Cell]:
        """The nodes found that would activate if the agent stood on them."""
        return {node.name: cell for cell, node in self.found.items() if node.is_ready(self.active)}
