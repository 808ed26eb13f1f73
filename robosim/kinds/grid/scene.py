"""The keys of a grid scene. Cells are [x, y]: the column, then the row from the top."""

from typing import Annotated, ClassVar, Literal

from msgspec import Meta

from robosim.arrays import Data
from robosim.checking import Count, PositiveCount, Real, Record, Seed, Share
from robosim.world.scene import NUMBER_MEGABYTES, Scene

MAX_SIDE = 1024
MAX_LOST_CELLS = 15_000  # open ones, in a model of a lost robot
WALL, OPEN, START, GOAL = "#", ".", "S", "G"

Side = Annotated[int, Meta(ge=1, le=MAX_SIDE)]
Cell = tuple[Count, Count]
Letter = Annotated[str, Meta(pattern=r"^[!-~]\Z")]


class Mark(Record, frozen=True):
    """What entering a cell with a letter of the scene's own does."""

    reward: Real = 0.0  # for entering it, on top of the step's
    # Whether the robot stays there, goes back to the start cell, or ends its episode.
    then: Literal["stay", "restart", "end"] = "stay"


class GridReward(Record, frozen=True):
    step: Real = -1.0  # for every step
    goal: Real = 0.0  # for reaching a goal, on top of the step's


class GridScene(Scene, frozen=True, kw_only=True):
    policy_keys: ClassVar[tuple[str, ...]] = (*Scene.policy_keys, "lost")

    # Cells drawn as text, or the path of a .txt file, in place of the next four keys. # is a wall,
    # a dot or a space is floor, S the start and G a goal. Cells may be spaced out. Indentation and
    # blank margins are not cells, so draw an outer row or column of floor with dots. In a layout
    # without dots, short lines are filled up with floor.
    layout: Annotated[str, Meta(max_length=4 * MAX_SIDE**2)] = ""
    rows: Side = 8  # cells from top to bottom
    columns: Side = 8  # cells from left to right
    obstacles: Count = 0  # walls in cells drawn at random, never cutting the start from the goal
    layout_seed: Seed = 0  # decides where those walls are
    marks: dict[Letter, Mark] = {}  # what each other letter in the layout stands for
    # [column, row]. If absent, S, or else the first open cell.
    start: Cell | Literal["random"] | None = None
    # [column, row]. If absent, every G, or else the last cell that the start can reach.
    goal: Cell | None = None
    slip: Share = 0.0  # the chance of moving another way than the chosen one
    slip_to: Literal["sides", "others"] = "sides"  # a slip goes to either side, or any other way
    lost: bool = False  # start anywhere, and sense only the walls on the four sides
    sensor_noise: Share = 0.1  # when lost, the chance that each side is sensed wrongly
    discount: Share = 1.0  # for `solve`, and the learners' default gamma
    step_limit: PositiveCount = 1000  # the most steps in an episode
    reward: GridReward = GridReward()  # what a step pays

    def __post_init__(self) -> None:
        if taken := set(self.marks) & {WALL, OPEN, START, GOAL}:
            raise ValueError(f"marks: '{min(taken)}' has a meaning already; use another letter")

    @property
    def pits(self) -> list[str]:
        """The letters of the cells in which a robot cannot stay."""
        return [letter for letter, mark in self.marks.items() if mark.then != "stay"]

    @property
    def tabular(self) -> bool:
        return not (self.lost or self.abstraction.axes)

    def paying_for_falls(self) -> Data:
        marks = {
            letter: {"reward": float(mark.then == "end")} for letter, mark in self.marks.items()
        }
        return {"reward": {"step": 0.0, "goal": 0.0}, "marks": marks}

    def megabytes(self, copies: int) -> float:
        lines = self.layout.strip().split("\n", MAX_SIDE)
        cells = len(lines) * min(max(map(len, lines)), MAX_SIDE) or self.rows * self.columns
        open_cells = max(0, cells - self.layout.count(WALL))
        moves = 4 * (1 if not self.slip else 3 if self.slip_to == "sides" else 4)
        numbers = 8 * cells + 3 * moves * open_cells
        if self.lost:  # 16 readings after each of four actions, and at the start
            numbers += (16 * 5 + 5 * moves) * min(open_cells, MAX_LOST_CELLS)
        return super().megabytes(copies) + numbers * NUMBER_MEGABYTES
