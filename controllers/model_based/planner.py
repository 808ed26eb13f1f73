"""Plans a table of drives on the model, by value iteration over a grid of states.

    V(s) = min over u of  cost(s, u) + γ V(s′),  with V(s′) interpolated between the nodes.

Interpolation blurs the values, most of all at the top, where the pole runs away from any error.
There a linear-quadratic regulator of the same model takes over, at every node from which it works.

Nothing here knows a mass or a length. Every span and duration comes from the model's own `Scales`.
"""

import math
from typing import NamedTuple

import numpy as np
from robosim_controllers.model_based.grid import Grid, locate, round_a_circle, spaced
from robosim_controllers.model_based.model import Model
from robosim_controllers.model_based.policy import TABLE_UNIT, drive_at
from scipy.linalg import solve_discrete_are

from robosim.arrays import Array, Flags, Floats, Ints
from robosim.compiling import compiled

# The nodes along x, v, θ and ω: in a coarse grid, and in a fine one.
SWINGING = (11, 11, 41, 25), (13, 13, 51, 29)
BALANCING = (11, 11, 15, 21), (13, 13, 19, 23)
CROWDING = (1.0, 1.5, 2.0, 2.0)
DRIVES = np.array([-1, -0.5, -0.2, 0, 0.2, 0.5, 1])  # as shares of the strongest that is of use
HOLD = 0.35  # of the pole's time constant, for which each drive is held
GAMMA = 0.99
SWEEPS = 50  # each updates in place, so values travel far in one
MARGIN = 0.9  # of each limit, where the planner's walls stand
CATCH = 0.6  # radians from upright, within which the regulator is tried
LONGEST_SWING = 10.0  # seconds
TRIES = 32  # in a rehearsal
CHUNK = 2048  # states that the model steps at once; more would not fit a processor's cache


class Task(NamedTuple):
    """All that the learner is told."""

    dt: float
    position_limit: float
    angle_limit: float  # from upright
    rise_time: float  # seconds before the angle limit holds

    @property
    def swings(self) -> bool:
        return self.rise_time > 0 or self.angle_limit >= math.pi

    @property
    def upright(self) -> float:
        """The angle within which the pole counts as standing."""
        return min(self.angle_limit, CATCH) if self.swings else self.angle_limit

    @property
    def longest_swing(self) -> float:
        """The seconds that are worth waiting for the pole to get up."""
        return min(self.rise_time or LONGEST_SWING, LONGEST_SWING) if self.swings else 0.0


class Scales(NamedTuple):
    """How much of each thing is a lot, for one model."""

    rate: float  # 1/s: the pole's natural frequency
    gravity: float  # the drive that tips the pole as hard as its weight does when it lies flat
    drive: float  # the strongest that is of use
    spans: tuple[float, float, float, float]  # of x, v, θ and ω

    @classmethod
    def of(cls, model: Model, task: Task) -> "Scales":
        rest = math.pi if task.swings else 0.0  # where the first trials were
        slopes = np.abs(linearised(model, rest))
        rate = max(1.0, math.sqrt(slopes[1, 2]))
        push, drag, tipping = slopes[0, 4] + 1e-6, slopes[0, 1] + 1e-6, slopes[1, 4] + 1e-6
        gravity = rate**2 / tipping
        length = push * gravity / rate**2  # of the simple pendulum that it resembles, in x's unit
        x = min(MARGIN * task.position_limit, 8 * length)
        v = min(math.sqrt(2 * push * x), 1.1 * push / drag, 2 * length * rate)
        if task.swings:
            angle, omega = math.pi, 2.6 * rate
        else:
            angle, omega = task.angle_limit, 4 * task.angle_limit * rate
        return cls(rate, gravity, min(1.0, 2.5 * gravity + drag * v / push), (x, v, angle, omega))


def plan(model: Model, task: Task, fine: bool = False) -> tuple[Grid, Ints]:
    """Return a grid, and the best drive at the first half of its nodes."""
    scales, shape = Scales.of(model, task), (SWINGING if task.swings else BALANCING)[fine]
    grid = Grid([spaced(*axis) for axis in zip(scales.spans, shape, CROWDING, strict=True)])
    if task.swings:  # with coarse nodes at the bottom, a mere wriggle would seem to lift the pole
        grid.axes[2] = round_a_circle(shape[2], 0.6)
    problem = Problem(model, task, scales)
    nodes = grid.nodes()[:, : grid.size // 2 + 1]
    regulated, caught, values = problem.regulate(nodes)
    planned = problem.iterate(grid, _whole(caught), _whole(values))[: len(caught)]
    drives = np.where(caught, regulated, planned)
    return grid, np.round(drives.clip(-3, 3) / TABLE_UNIT).astype(np.int16)


class Rehearsal(NamedTuple):
    """How a table does in a model."""

    success: float  # the share of tries in which the pole came to stand
    seconds: float  # that the slowest of those took to get there; infinite if none did


def rehearse(grid: Grid, table: Ints, model: Model, task: Task, starts: Floats) -> Rehearsal:
    """Try a table in a model, from near some starts, with motors a little weak and strong."""
    scales, rng = Scales.of(model, task), np.random.default_rng(0)
    states = starts[:, np.arange(TRIES) % starts.shape[1]]
    states = states + 0.02 * np.array(scales.spans)[:, None] * rng.uniform(-1, 1, states.shape)
    strength, step = np.linspace(0.85, 1.15, TRIES), max(task.dt, 0.15 / scales.rate)
    standing, lost = np.zeros(TRIES), np.zeros(TRIES, bool)  # for how many seconds; for good
    enough, seconds = 5 / scales.rate, 0.0
    while seconds < task.longest_swing + enough and not (lost | (standing >= enough)).all():
        states = model.step(states, strength * drive_at(grid, table, states), step)
        seconds, up = seconds + step, np.abs(states[2]) < task.upright
        standing = np.where(up, standing + step, 0)
        lost |= (np.abs(states[0]) > task.position_limit) | (~up & (seconds > task.longest_swing))
    stood = ~lost & (standing >= enough)
    return Rehearsal(stood.mean(), seconds - standing[stood].min() if stood.any() else math.inf)


class Problem:
    """The decision problem: hold a drive for a moment, and pay for where that leads."""

    def __init__(self, model: Model, task: Task, scales: Scales) -> None:
        self.model, self.task, self.scales = model, task, scales
        self.substeps = int(np.clip(round(HOLD / scales.rate / task.dt), 1, 4))
        self.substep = max(task.dt, HOLD / scales.rate / 4)

    def cost(self, x: Floats, angle: Floats, drive: Floats) -> Floats:
        """The cost of hanging low, of being off centre, of effort, and of passing a wall."""
        wall, effort = self.scales.spans[0], drive / self.scales.drive
        beyond = np.abs(x) / wall - 1
        if not self.task.swings:
            beyond = np.maximum(beyond, np.abs(angle) / self.task.angle_limit - 1)
        crash = np.where(beyond > 0, 2 + 40 * beyond, 0)
        return (1 - np.cos(angle)) / 2 + 0.3 * (x / wall) ** 2 + 0.05 * effort**2 + crash

    def regulate(self, nodes: Floats) -> tuple[Floats, Flags, Floats]:
        """Return the regulator's drive at each node, whether it steadies the pole, and its cost."""
        gains = regulator(self.model, self.task, self.scales)
        drives = -gains @ nodes
        caught, values = np.zeros(len(drives), bool), np.zeros(len(drives))
        tried = np.flatnonzero((np.abs(nodes[2]) <= CATCH) & (np.abs(drives) < 2.5))
        states, wall = nodes[:, tried], self.task.position_limit
        widest = 1.5 * CATCH if self.task.swings else self.task.angle_limit
        step = min(self.substep, max(self.task.dt, 0.15 / self.scales.rate))
        for _ in range(math.ceil(4 / self.scales.rate / step)):
            drive = (-gains @ states).clip(-1, 1)
            states = advanced(self.model, states, drive, step)
            share = step / (self.substep * self.substeps)
            values[tried] += share * self.cost(states[0], states[2], drive)
            going = (np.abs(states[0]) < wall) & (np.abs(states[2]) < widest)
            tried, states = tried[going], states[:, going]
        caught[tried] = np.abs(gains @ states) < min(1, self.scales.gravity)
        return drives, caught, values

    def iterate(self, grid: Grid, settled: Flags, values: Floats) -> Floats:
        """Return the best drive at every node, given the values of some.

        The model is the same at every x. So it is stepped only from the nodes of the other three
        axes, and a sweep backs up a whole row along x at once.
        """
        track, others = grid.axes[0], Grid(grid.axes[1:])
        half, drives = others.size // 2 + 1, DRIVES * self.scales.drive
        starts = np.vstack([np.zeros(half), others.nodes()[:, :half]])
        ends, drive = starts.repeat(len(drives), axis=1), np.tile(drives, half)
        for _ in range(self.substeps):
            ends = advanced(self.model, ends, drive, self.substep)
        corners, weights = others.corners(ends[1:])
        x = ends[0][:, None] + track
        costs = self.cost(x, ends[2][:, None], drive[:, None])

        def by_row(array: Array) -> Array:
            return np.ascontiguousarray(array.reshape(len(track), -1).T)

        outcomes = corners.T.copy(), weights.T.copy(), *locate(track, x), costs
        q = np.empty((half, len(drives), len(track)))
        v = by_row(np.where(settled, values, 0.0))
        order = np.argsort(np.abs(starts[2]), kind="stable")  # values spread down from the top
        for _ in range(SWEEPS):
            sweep(v, q, by_row(settled), order, *outcomes, GAMMA)
        best = lowest_point(drives, q.transpose(1, 0, 2))
        return np.vstack([best, -best[-2::-1, ::-1]]).T.ravel()


@compiled(fastmath=True)
def sweep(
    v: Floats,
    q: Floats,
    settled: Flags,
    order: Ints,
    corners: Ints,
    weights: Floats,
    lower: Ints,
    share: Floats,
    costs: Floats,
    gamma: float,
) -> None:
    """Back up each row of `v` in place, and its mirror image. A move is a row and a drive."""
    _, drives, places = q.shape
    ahead = np.empty(places)  # the values along x, in the row where a move ends
    for row in order:
        for drive in range(drives):
            move = row * drives + drive
            ahead[:] = 0
            for corner in range(corners.shape[1]):
                weight, values = weights[move, corner], v[corners[move, corner]]
                for x in range(places):
                    ahead[x] += weight * values[x]
            for x in range(places):
                left, right = ahead[lower[move, x]], ahead[lower[move, x] + 1]
                q[row, drive, x] = costs[move, x] + gamma * (left + share[move, x] * (right - left))
        for x in range(places):
            if not settled[row, x]:
                least = q[row, 0, x]
                for drive in range(1, drives):
                    least = min(least, q[row, drive, x])
                v[row, x] = v[len(v) - 1 - row, places - 1 - x] = least


def lowest_point(drives: Floats, q: Floats) -> Floats:
    """Return the cheapest drive, refined by a parabola through its cost and its neighbours'."""
    best = q.argmin(axis=0)
    middle = best.clip(1, len(drives) - 2)
    three = np.array([middle - 1, middle, middle + 1])
    u, slopes = drives[three], np.diff(np.take_along_axis(q, three, 0), axis=0)
    slopes /= np.diff(u, axis=0)
    share = -slopes[0] / np.maximum(slopes[1] - slopes[0], 1e-12)
    return np.where(best == middle, (u[0] + u[1] + share * (u[2] - u[0])) / 2, drives[best])


def regulator(model: Model, task: Task, scales: Scales) -> Floats:
    """Return K, for the drive −K s that best holds the model upright. It is 0 if none can."""
    step = np.eye(4, 5)
    step[1::2] += task.dt * linearised(model, 0.0)
    step[::2] += task.dt * step[1::2]
    a, b = step[:, :4], step[:, 4:]
    lean = min(task.angle_limit, 0.2)
    q = np.diag(
        np.array([scales.spans[0], scales.spans[1], lean, 1.5 * lean * scales.rate]) ** -2.0
    )
    r = np.array([[0.3 * min(1.0, scales.gravity) ** -2.0]])
    try:
        p = solve_discrete_are(a, b, q, r)
    except ValueError:
        return np.zeros(4)
    return np.linalg.solve(r + b.T @ p @ b, b.T @ p @ a)[0]


def linearised(model: Model, angle: float) -> Floats:
    """Return the slopes of both accelerations by x, v, θ, ω and the drive, at rest at an angle.

    Speeds are probed between two values on one side of zero, where dry friction does not change.
    """
    sizes = np.array([1, 0.05 * model.typical_speeds[0], 0.05, 0.05 * model.typical_speeds[1], 1])
    rest = np.array([[0], [0], [angle], [0], [0]])
    near, far = (rest + times * np.diag(sizes) for times in (1, 2))
    return (model.accelerations(far[:4], far[4]) - model.accelerations(near[:4], near[4])) / sizes


def advanced(model: Model, states: Floats, drives: Floats, seconds: float) -> Floats:
    """Step very many states."""
    parts = [slice(first, first + CHUNK) for first in range(0, len(drives), CHUNK)]
    return np.hstack(
        [states[:, :0], *(model.step(states[:, n], drives[n], seconds) for n in parts)]
    )


def _whole(half: Array) -> Array:
    """Return at every node what is given at half of them, and is the same in the mirror."""
    return np.concatenate([half, half[-2::-1]])
