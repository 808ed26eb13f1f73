"""Three classic ways to reach a goal past what a lidar sees. None keeps a map, or learns.

Each plans for the circle round the robot's body, from where the commands that are on their way will
leave it. Lengths are in radii of that circle, and speeds in shares of the top speed, so that one
set of parameters suits robots of any size.
"""

import math
from typing import Annotated, Any, NamedTuple

import numpy as np
from msgspec import Meta

from robosim.abstraction import Field, Fields
from robosim.abstraction.foresight import Outlook, ramped
from robosim.abstraction.lidar import hits_of, wrapped
from robosim.arrays import Array, Flags, Floats
from robosim.compiling import compiled
from robosim.errors import BadInput
from robosim.learning.controller import Context, Controller, View
from robosim.learning.parameters import Parameters

# A point or a velocity is a complex number: ahead + i × left.
FAR = 1e6  # metres; where a beam that hits nothing is taken to end
MOST_HITS = 72  # a denser scan keeps the nearest hit of each group of neighbouring beams

Amount = Annotated[float, Meta(ge=0, le=1000)]
Extent = Annotated[float, Meta(ge=0.01, le=1000)]
Fraction = Annotated[float, Meta(ge=0.01, le=1)]


def stopping_speed(gap: Floats, deceleration: float, dt: float) -> Floats:
    """Return the speed that can be held for `dt` and still be braked within a gap, or an angle."""
    lag = deceleration * dt
    return np.sqrt(lag**2 + 2 * deceleration * np.maximum(gap, 0)) - lag


@compiled
def free_distance(hits: Array, radii: Floats, directions: Floats) -> Floats:
    """Return how far a point can go in each direction before it enters a disc round some hit.

    Hits and radii are (copies, hits), and the result is (copies, directions).
    """
    free = np.empty((len(hits), len(directions)))
    for n, direction in enumerate(directions):
        turn = complex(math.cos(direction), -math.sin(direction))
        for copy in range(len(hits)):
            distance = FAR
            for hit in range(hits.shape[1]):
                turned = hits[copy, hit] * turn
                half_chord_squared = radii[copy, hit] ** 2 - turned.imag**2
                if half_chord_squared > 0 and turned.real > 0:
                    distance = min(distance, turned.real - math.sqrt(half_chord_squared))
            free[copy, n] = max(distance, 0.0)
    return free


class Surroundings(NamedTuple):
    """What each copy will face when its next command arrives, in the frame that it then has."""

    goal: Array
    hits: Array  # (copies, hits)
    speed: Floats
    turn_rate: Floats


class Avoidance(Controller):
    """What the three share: reading the scan, and steering a robot that can turn on the spot."""

    independent_learners = True

    @classmethod
    def unused(cls, parameters: Any) -> set[str]:
        return {"alpha", "gamma", "epsilon"}

    def __init__(self, context: Context) -> None:
        super().__init__(context)
        fields, scene = Fields(self.spec.observation), self.spec.scene
        if "ranges" not in fields:
            raise BadInput(f"this controller steers by a lidar, and {scene} has none")
        if "goal_bearing" not in fields:
            raise BadInput(f"this controller drives to a goal, and {scene} has none")
        if [field.name for field in self.spec.command] != ["speed", "turn_rate"]:
            raise BadInput(f"this controller sends a speed and a turn rate; {scene} takes neither")
        self.lidar: Field = fields["ranges"]
        if self.lidar.wheelbase:
            raise BadInput(f"this controller turns on the spot, which the car in {scene} cannot")
        self.radius, self.dt = self.lidar.radius, self.spec.dt
        self.top_turn_rate = self.spec.command[1].high
        self.drive, self.turning = fields["speed"], fields["turn_rate"]
        self.deceleration = self.drive.braking or self.drive.acceleration
        self.spacing = self.lidar.angles[1] - self.lidar.angles[0]
        if not self.sees(np.zeros(1)).all():
            raise BadInput(f"this controller needs a lidar that looks ahead; {scene}'s does not")
        beams = self.lidar.size
        size = math.ceil(beams / MOST_HITS)
        self.groups = np.arange(0, beams, size)[:, None] + np.arange(size)
        self.groups = self.groups.clip(max=beams - 1)

    @property
    def top_speed(self) -> float:
        stoppable = math.sqrt(2 * self.deceleration * self.parameters.longest_stop * self.radius)
        return min(self.spec.command[0].high, stoppable)

    def sees(self, directions: Floats) -> Flags:
        """Tell which directions lie within the lidar's field of view."""
        apart = np.abs(wrapped(directions[:, None] - self.lidar.angles))
        return apart.min(axis=1) <= self.spacing / 2 + 1e-6

    def surroundings(self, view: View) -> Surroundings:
        then = Outlook.of(view.observation, view.fields)
        ranges = view.fields.read(view.fields.mended(view.observation), "ranges")
        nearest = self.groups[:, 0] + ranges[:, self.groups].argmin(axis=2)
        hits = hits_of(np.where(ranges < 0.9999 * self.lidar.high, ranges, FAR), self.lidar)
        hits = np.take_along_axis(hits, nearest, axis=1)
        bearing = view.fields.read(view.observation, "goal_bearing")
        goal = view.fields.read(view.observation, "goal_distance") * np.exp(1j * bearing)
        turn = np.exp(-1j * then.heading)
        return Surroundings(
            goal=(goal - then.place) * turn,
            hits=(hits - then.place[:, None]) * turn[:, None],
            speed=then.speed,
            turn_rate=then.turn_rate,
        )

    def keep_out(self, hits: Array, margin: float) -> Floats:
        """Return how far the robot's centre should stay from each hit.

        A corner can hide between two beams, so a sparse lidar's hits get a wider berth.
        """
        unseen = self.spacing * np.minimum(np.abs(hits), 3 * self.radius)
        return self.radius * (1 + margin) + self.parameters.blind_margin * unseen

    def turn_rate_for(self, angle: Floats, dt: float) -> Floats:
        """Return the fastest turn that can be held for `dt` without overshooting an angle."""
        rate = stopping_speed(np.abs(angle), self.turning.acceleration, dt)
        return np.sign(angle) * np.minimum(rate, self.top_turn_rate)


class Gap(Avoidance):
    """Steers through the gap in the scan that is nearest to the goal. It learns nothing.

    This follows VFH+ (Ulrich & Borenstein, 1998). Each hit is enlarged by the robot's radius and a
    margin, and a direction is open if it is then free for `lookahead`. The robot takes the
    direction with the least

        angle to the goal + commitment × angle to its present course + caution × share not free,

    as fast as lets it stop short of what is ahead.
    """

    class Parameters(Parameters, frozen=True, kw_only=True):
        longest_stop: Extent = 1.3  # it drives no faster than lets it stop within this many radii
        blind_margin: Amount = 0.39  # extra margin, as a share of the space between two beams
        margin: Amount = 0.41  # kept clear round the body, in radii
        lookahead: Extent = 6.7  # how far a gap must be free, in radii beyond the braking distance
        caution: Amount = 5.5  # the cost of a direction that is wholly blocked, in radians
        commitment: Amount = 0.62  # the cost of each radian by which it changes its course
        cornering: Extent = 0.65  # its speed falls as this power of the cosine of the turn to make
        braking: Fraction = 0.71  # the share of its deceleration that it counts on

    DIRECTIONS = np.linspace(-np.pi, np.pi, 65)[1:-1]

    def act(self, view: View) -> Floats:
        p, (goal, hits, _, turn_rate) = self.parameters, self.surroundings(view)
        directions = self.DIRECTIONS[self.sees(self.DIRECTIONS)]
        free = free_distance(hits, self.keep_out(hits, p.margin), directions)
        lookahead = p.lookahead * self.radius + self.top_speed**2 / (2 * self.deceleration)
        needed = np.abs(goal).clip(1e-6, lookahead)[:, None]
        course = turn_rate / self.top_turn_rate  # up to a radian, on the side to which it turns
        cost = (
            np.abs(wrapped(directions - np.angle(goal)[:, None]))
            + p.commitment * np.abs(directions - course[:, None])
            + p.caution * np.maximum(1 - free / needed, 0)
        )
        direction = directions[cost.argmin(axis=1)]

        ahead = free_distance(hits, self.keep_out(hits, p.margin / 2), np.zeros(1))[:, 0]
        room = np.minimum(ahead, np.abs(goal))
        speed = stopping_speed(room, p.braking * self.deceleration, self.dt)
        speed = np.minimum(speed, self.top_speed) * np.cos(direction).clip(0) ** p.cornering
        return np.column_stack([speed, self.turn_rate_for(direction, self.dt)])


class PotentialField(Avoidance):
    """Is pulled by the goal, and pushed away by all that the lidar sees. It learns nothing.

    The goal pulls with a force of 1. As in Khatib (1986), a hit at a distance ρ from the body, and
    within the influence ρ₀, has the potential ½ η (1/ρ − 1/ρ₀)², and so pushes with

        η (1/ρ − 1/ρ₀) / ρ²

    for each radian of the scan. Pull and push can cancel short of the goal, so a share of the push
    is also turned along the obstacle, as in a vortex field (De Luca & Oriolo, 1994). The robot
    turns towards the sum, and drives with the part of it that points ahead.
    """

    class Parameters(Parameters, frozen=True, kw_only=True):
        longest_stop: Extent = 0.74  # it drives no faster than lets it stop within this many radii
        blind_margin: Amount = 0.29  # extra margin, as a share of the space between two beams
        repulsion: Amount = 5.3  # the strength η of the push
        influence: Extent = 3.2  # the distance ρ₀ beyond which nothing pushes, in radii
        softening: Extent = 0.4  # added to every ρ, in radii, so that no push is infinite
        vortex: Amount = 0.85  # the force along an obstacle, as a share of its push
        commitment: Amount = 0.33  # how much a turn under way decides which way round it goes
        mobility: Extent = 1.6  # the share of its top speed that a force of 1 gives
        braking: Fraction = 0.79  # the share of its deceleration that it counts on

    BUMPER = 0.2  # whatever the force, it brakes in time to keep this many radii from a hit

    def force(self, goal: Array, hits: Array, turning: Floats) -> Array:
        """Return the sum of the forces. `turning` is the turn rate, as a share of its limit."""
        p = self.parameters
        rho = np.maximum(np.abs(hits) - self.keep_out(hits, 0), 0) / self.radius + p.softening
        pushes = p.repulsion * np.maximum(1 / rho - 1 / p.influence, 0) / rho**2
        pushes[np.abs(hits) > np.abs(goal)[:, None] + self.radius] = 0  # or they guard the goal
        radians = self.spacing * self.groups.shape[1]
        push = -radians * (pushes * np.exp(1j * np.angle(hits))).sum(axis=1)
        pull = np.exp(1j * np.angle(goal))
        leftwards = -1j * push  # along the obstacle, for a robot that faces it
        side = np.cos(np.angle(leftwards) - np.angle(goal))
        side += p.commitment * (np.cos(np.angle(leftwards)) + turning)
        return pull + push + p.vortex * np.sign(side) * leftwards

    def act(self, view: View) -> Floats:
        p, (goal, hits, _, turn_rate) = self.parameters, self.surroundings(view)
        force = self.force(goal, hits, turn_rate / self.top_turn_rate)
        ways = np.array([0, np.pi])
        room = free_distance(hits, self.keep_out(hits, self.BUMPER), ways) * self.sees(ways)
        room = np.minimum(room, np.abs(goal)[:, None])
        forwards, backwards = stopping_speed(room, p.braking * self.deceleration, self.dt).T
        speed = (self.top_speed * (p.mobility * force.real).clip(-1, 1)).clip(-backwards, forwards)
        return np.column_stack([speed, self.turn_rate_for(np.angle(force), self.dt)])


class VelocityObstacles(Avoidance):
    """Takes the best velocity that leads to no collision soon. It learns nothing.

    An obstacle's velocity obstacle is the set of the robot's velocities that would hit it within a
    horizon (Fiorini & Shiller, 1998). It is told the true velocities of the movers that its lidar
    sees, and takes every other hit to stand still. A wheeled robot needs time to turn and to speed
    up, so each velocity is tested along the path by which the robot would reach it (Wilkie, van den
    Berg & Manocha, 2009). In a crowd none may be safe, so as in van den Berg, Lin & Manocha (2008)
    it takes the one with the least

        difference from full speed at the goal + caution × (horizon / time to collision − 1).
    """

    class Parameters(Parameters, frozen=True, kw_only=True):
        longest_stop: Extent = 1.2  # it drives no faster than lets it stop within this many radii
        blind_margin: Amount = 0.28  # extra margin, as a share of the space between two beams
        # How far ahead it looks: the time to drive this many radii at top speed, and then to stop.
        horizon: Extent = 8.1
        margin: Amount = 0.56  # kept clear round the body, in radii
        mover_margin: Amount = 1.2  # the same for a mover, which may change its course
        caution: Amount = 0.64  # the cost of entering a margin half-way to the horizon, in radians
        cornering: Extent = 5.5  # its speed falls as this power of the cosine of the turn to make
        haste: Amount = 1.8  # the cost of giving up all its speed, in radians from the goal
        commitment: Amount = 0.55  # the cost of each radian by which it changes its course
        tracking: bool = True  # if false it has only the scan, and takes movers to stand still

    SPEEDS = (1.0, 0.6, 0.25, 0.0, -1.0)
    HEADINGS = (0.0, 0.12, 0.25, 0.45, 0.7, 1.1, 1.55, 2.4)  # radians, to either side
    MOMENTS = np.linspace(0, 1, 8) ** 1.5  # the shares of the horizon at which a path may bend
    INNER, INNER_COST = 0.3, 4.0  # the innermost share of a margin costs this many times more

    @classmethod
    def unused(cls, parameters: Any) -> set[str]:
        return super().unused(parameters) | (set() if parameters.tracking else {"mover_margin"})

    def __init__(self, context: Context) -> None:
        super().__init__(context)
        headings = np.union1d(self.HEADINGS, np.negative(self.HEADINGS))
        speeds, headings = (grid.ravel() for grid in np.meshgrid(self.SPEEDS, headings))
        seen = (speeds >= 0) | self.sees(np.array([np.pi]))  # it never backs blindly
        self.shares, self.headings = speeds[seen], headings[seen]

    @property
    def speeds(self) -> Floats:
        return self.top_speed * self.shares

    def act(self, view: View) -> Floats:
        p, (goal, hits, speed, turn_rate) = self.parameters, self.surroundings(view)
        horizon = p.horizon * self.radius / self.top_speed + self.top_speed / self.deceleration
        times = horizon * self.MOMENTS
        paths = self.paths(speed, turn_rate, times)
        course = turn_rate / self.top_turn_rate  # up to a radian, on the side to which it turns
        detour = np.abs(wrapped(self.headings - np.angle(goal)[:, None]))
        detour[:, self.shares == 0] = np.pi  # or it would wait for ever before a wall
        cost = (
            detour
            + p.haste * (1 - self.shares)
            + p.commitment * np.abs(self.headings - course[:, None])
        )
        arrival = np.abs(goal)[:, None] / np.maximum(self.speeds, 1e-6) + self.dt
        for share, weight in ((1.0, 1.0), (self.INNER, self.INNER_COST)):
            time = time_to_collision(paths, times, *self.obstacles(view, hits, share))
            urgency = (horizon + self.dt) / (time + self.dt) - 1
            cost += weight * p.caution * np.where(time < arrival, urgency, 0)
        best = cost.argmin(axis=1)
        return np.column_stack(self.command(self.speeds[best], self.headings[best], self.dt))

    def command(self, speed: Floats, turn: Floats, dt: float) -> tuple[Floats, Floats]:
        """Return the speed and turn rate that lead to a velocity, which is `turn` to the left."""
        facing = np.cos(turn).clip(0) ** self.parameters.cornering
        return speed * facing, self.turn_rate_for(turn, dt)

    def paths(self, speed: Floats, turn_rate: Floats, times: Floats) -> Array:
        """Return where each velocity would take the robot: (copies, velocities, times)."""
        shape = (len(speed), len(self.speeds))
        speed, turn_rate = speed[:, None], turn_rate[:, None]
        heading, paths = np.zeros(shape), np.zeros((*shape, len(times)), complex)
        for n, dt in enumerate(np.diff(times)):
            ahead, around = self.command(self.speeds, self.headings - heading, max(dt, self.dt))
            speed, distance = ramped(speed, ahead, dt, self.drive)
            turn_rate, turn = ramped(turn_rate, around, dt, self.turning)
            paths[..., n + 1] = paths[..., n] + distance * np.exp(1j * (heading + turn / 2))
            heading += turn
        return paths

    def obstacles(self, view: View, hits: Array, share: float) -> tuple[Array, Array, Floats]:
        """Return the centres, velocities and radii of discs to stay out of, margins included."""
        p = self.parameters
        radii = self.radius + share * (self.keep_out(hits, p.margin) - self.radius)
        if not (p.tracking and "movers" in view.fields):
            return hits, np.zeros_like(hits), radii
        then, size = Outlook.of(view.observation, view.fields), view.fields["movers"].radius
        tracks = view.fields.read(view.observation, "movers").reshape(len(hits), -1, 2, 2) @ (1, 1j)
        places, velocities = tracks[..., 0], tracks[..., 1]
        places = np.where(np.isclose(places, -self.lidar.high), FAR, places)  # those not seen
        turn = np.exp(-1j * then.heading)[:, None]
        places, velocities = (places - then.place[:, None]) * turn, velocities * turn
        on_a_mover = (np.abs(hits[..., None] - places[:, None]) < 1.2 * size).any(axis=2)
        delay = view.fields["pending_speed"].size * self.dt if "pending_speed" in view.fields else 0
        mover_radii = np.full(places.shape, size + self.radius * (1 + share * p.mover_margin))
        return (
            np.hstack([np.where(on_a_mover, FAR, hits), places + delay * velocities]),
            np.hstack([np.zeros_like(hits), velocities]),
            np.hstack([radii, mover_radii]),
        )


@compiled
def time_to_collision(
    paths: Array, times: Floats, centres: Array, velocities: Array, radii: Floats
) -> Floats:
    """Return when each path first heads into a moving disc, or infinity: (copies, paths).

    Along each straight piece, the disc is at x + v t from the robot. They meet when |x + v t| = r.
    """
    first = np.full(paths.shape[:2], np.inf)
    for copy in range(len(paths)):
        reach = np.abs(paths[copy]).max()
        for disc in range(centres.shape[1]):
            centre, velocity, r = centres[copy, disc], velocities[copy, disc], radii[copy, disc]
            if abs(centre) > reach + abs(velocity) * times[-1] + r:
                continue
            for path in range(paths.shape[1]):
                for n in range(len(times) - 1):
                    dt = times[n + 1] - times[n]
                    x = centre + velocity * times[n] - paths[copy, path, n]
                    v = velocity - (paths[copy, path, n + 1] - paths[copy, path, n]) * (1 / dt)
                    a, b = v.real**2 + v.imag**2, x.real * v.real + x.imag * v.imag
                    discriminant = b**2 - a * (x.real**2 + x.imag**2 - r**2)
                    if b < 0 and discriminant > 0:
                        t = max(0.0, (-b - math.sqrt(discriminant)) / a)
                        if t <= dt:
                            first[copy, path] = min(first[copy, path], times[n] + t)
                            break
    return first
