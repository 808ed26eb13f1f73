"""How a rover is shown: its body, what it senses, the panels of `show`, and its signals."""

from collections.abc import Iterator, Sequence
from functools import cached_property
from typing import Any, NamedTuple

import msgspec
import numpy as np

from robosim import palette
from robosim.abstraction import Abstraction
from robosim.abstraction.lidar import wrapped
from robosim.abstraction.states import Bins
from robosim.arrays import Data, Flags, Floats
from robosim.geometry import shapes, solids
from robosim.geometry.floor import FloorGrid
from robosim.geometry.obstacles import Footprint
from robosim.geometry.shapes import Bounds
from robosim.geometry.solids import (
    Drawing,
    FloorImage,
    Group,
    Label,
    Lines,
    Mesh,
    Patch,
    Solid,
    Vector,
    Viewpoint,
    arc,
    loft,
    parts_of,
    rotation,
)
from robosim.kinds.rover.grids import blocked_cells
from robosim.kinds.rover.scene import RoverScene
from robosim.planning.navigation import MOVE_NAMES
from robosim.spec import Spec
from robosim.urdf.description import Part, RobotDescription
from robosim.world.episode import Episode, Signal
from robosim.world.floor_looks import ObstacleLooks, disc, round_robot, ruling, wheel
from robosim.world.looks import Editable, Panel, Snapshot, ending_of
from robosim.world.telemetry import FloorValues, Telemetry

WIDEST_VIEW = 100  # in robot radii; on a wider floor the camera follows the robot
FILM_DISTANCE = 17  # in body sizes
SENSOR = (230, 90, 170)
NEAR, MIDDLING, CLEAR = (225, 20, 30), (245, 190, 0), (30, 175, 95)  # a sector's bins
MAP_LEGEND = "The floor is the robot's own map: yellow is near the goal, and slate is blocked."
TABLE_LEGEND = (
    "The floor shows the table: each cell's values, from purple (worst) to yellow (best)."
)
AT_REST = {"steering": 0.0, "pitch": 0.0, "wheels": (0.0, 0.0)}
EDITABLE = (
    Editable("scatter", "Obstacles", 1, 200),
    Editable("robot.speed", "Top speed, m/s", 0.1, 3),
    Editable("robot.wheel_noise", "Wheel noise", 0.01, 1),
    Editable("lidar.beams", "Lidar beams", 1, 1440),
    Editable("lidar.noise", "Lidar noise, m", 0.01, 1),
    Editable("time_limit", "Time limit, s", 1.0, 1e6),
)
MOST_GRID_LINES, MOST_BEAMS = 100, 90
BLOCKED = (205, 207, 212)
POSE = {"x": "m", "y": "m", "heading": "rad"}


class Wheel(NamedTuple):
    """One wheel of a body, as it is drawn."""

    solids: list[Solid]  # about its centre
    centre: Vector
    steers: bool


class Appearance:
    """A rover's body: its URDF's meshes, a simple shell over its footprint, or a disc."""

    def __init__(self, scenery: Data) -> None:
        robot, self._radius = scenery["robot"], scenery["radius"]
        self.shell: list[Solid] = []
        self.wheels: list[Wheel] = []
        self.description: RobotDescription | None = None
        self.lidar_height = 2 * self._radius / 3
        if robot["urdf"]:
            self._take_meshes(robot["urdf"])
        elif len(robot["footprint"]) or robot["drive"] in ("skid", "car"):
            self._make_shell(robot, scenery["mount"])

    def draw(self, look: Data) -> Drawing:
        parts: Drawing = {"shell": self.shell}
        for number, (tyre, centre, steers) in enumerate(self.wheels):
            turn = rotation(look["steering"] if steers else 0.0, look["wheels"][int(centre[1] < 0)])
            parts[f"wheel {number}"] = Group({"solids": tyre}, centre, turn)
        if not (self.shell or self.wheels):
            parts = round_robot(self._radius, look["wheels"])
        return {"body": Group(parts, rotation=rotation(pitch=look["pitch"]))}

    def _take_meshes(self, data: Data) -> None:
        self.description = robot = msgspec.convert(data, RobotDescription)
        self.shell = [_solid(part) for part in robot.parts]
        self.wheels = [
            Wheel(
                [_solid(part, mounted.centre) for part in mounted.parts],
                mounted.centre,
                mounted.steers,
            )
            for mounted in robot.wheels
        ]
        self.lidar_height = robot.lidar.height if robot.lidar else robot.height

    def _make_shell(self, robot: Data, mount: Any) -> None:
        """A waisted chassis between the wheels, a deck over them, and a lidar on top."""
        radius, track, base = robot["wheel_radius"], robot["track"], robot["wheelbase"]
        outline = np.array(robot["footprint"] or arc(self._radius)[1:, :2])
        middle, deck = outline.mean(axis=0), 2.1 * radius
        top = max(0.8 * robot["height"], deck + 0.6 * radius)
        waist = min(0.8 * track / np.ptp(outline[:, 1]), 1)

        def layer(colour: palette.Colour, *rings: tuple[float, float, float]) -> Solid:
            """Each ring is the outline's scale along and across, and its height."""
            closed = [(0, 0, rings[0][2]), *rings, (0, 0, rings[-1][2])]
            loops = [
                np.insert(middle + (outline - middle) * ring[:2], 2, ring[2], 1) for ring in closed
            ]
            return Solid(loft(np.array(loops)), (1, 1, 1), colour)

        roof, cap, puck = (deck + top) / 2, top + radius / 2, 0.25 * track
        cabin = (1, 0.85, deck), (0.97, 0.8, roof), (0.6, 0.7, roof), (0.45, 0.55, top)
        nose = (0.8 * outline[:, 0].max() + 0.2 * middle[0], middle[1], roof)
        self.lidar_height = top + radius / 4
        self.shell = [
            layer(palette.WALL, (0.94, waist, 0.6 * radius), (1, waist, deck)),
            layer(palette.ROBOT, *cabin),
            Solid("box", (0.1 * track, 0.55 * track, 0.15 * radius), palette.LIGHT, nose),
            Solid("cylinder", (puck, puck, cap - roof), palette.DARK, (*mount, (cap + roof) / 2)),
        ]
        apart = np.ptp(outline[:, 0]) / 4 if robot["drive"] == "skid" else 0.0
        axles = {0.0, base} if base else {-apart, apart}
        self.wheels = [
            Wheel(wheel(radius, 0.18 * track), (x, y, radius), 0 < x == base)
            for x in sorted(axles)
            for y in (track / 2, -track / 2)
        ]


def _solid(part: Part, origin: Vector = (0.0, 0.0, 0.0)) -> Solid:
    vertices, faces = part.triangles()
    red, green, blue = (
        round(30 + 225 * share) for share in part.colour
    )  # black would hide its form
    return Solid(Mesh(vertices - origin, faces), (1, 1, 1), (red, green, blue))


class CrowdPicture:
    """All the robots of an arena, each in a colour of its own, with its goal and its trail.

    A look may also hold `colours` and `names`, with one for each robot.
    """

    TRAIL_SECONDS, ENDING_STEPS = 3.0, 3

    def __init__(self, looks: "RoverLooks") -> None:
        self._spec, self._radius, self._lift = looks.spec, looks.radius, looks.lift
        self._reach, self._height = looks.scenery["goal_radius"], looks.label_height
        self._body = [
            part for part in parts_of(looks.body.draw(AT_REST)) if isinstance(part, Solid)
        ]
        self._bodies: dict[palette.Colour, list[Solid]] = {}
        corners = np.reshape(looks.scenery["robot"]["footprint"], (-1, 2))
        self._outline = Footprint(corners, looks.radius).outline()

    @staticmethod
    def colours(look: Data) -> list[palette.Colour]:
        if "colours" in look:
            return [(red, green, blue) for red, green, blue in np.asarray(look["colours"]).tolist()]
        return [palette.CROWD[n % len(palette.CROWD)] for n in range(len(look["poses"]))]

    def draw(self, now: Snapshot) -> Drawing:
        look, colours = now.look, self.colours(now.look)
        looks = [*(earlier for earlier, _ in now.past), look]
        drawing: Drawing = {
            "trails": self.trails(looks[-2 - round(self.TRAIL_SECONDS / self._spec.dt) :]),
            "endings": [*self._endings(looks[-1 - self.ENDING_STEPS :])],
        }
        names = look.get("names", [""] * len(colours))
        for n, (x, y, heading) in enumerate(look["poses"].tolist()):
            label = Label(names[n], (0.0, 0.0, 0.6 * self._height), 0.6) if names[n] else None
            parts: Drawing = {"body": self._coloured(colours[n]), "name": label}
            drawing[f"robot {n}"] = Group(parts, (x, y, 0.0), rotation(heading))
        return drawing | self.goals(look)

    def goals(self, look: Data) -> Drawing:
        """Return a ring for each goal, with a pin in it."""
        if look["goals"] is None:
            return {}
        colours, radius = self.colours(look), self._radius
        ring = solids.segments(arc(self._reach))
        centres = np.insert(look["goals"], 2, 2 * self._lift, axis=1)
        rings = np.concatenate([ring + centre for centre in centres])
        pins, top, head = [], 1.8 * radius, 0.65 * radius
        for (x, y), colour in zip(look["goals"].tolist(), colours, strict=True):
            pins.append(disc((x, y), radius / 14, colour, top))
            pins.append(Solid("sphere", (head, head, head), colour, (x, y, top)))
        return {"rings": Lines(rings, np.repeat(colours, len(ring), 0), radius / 7), "pins": pins}

    def trails(self, looks: Sequence[Data], paleness: float = 0.35) -> Lines | None:
        """Return the robots' paths through some looks, with no line to where one starts again."""
        if len(looks) < 2:
            return None
        points = np.array([look["poses"] for look in looks])
        points[..., 2] = 2.5 * self._lift
        steps, robots = np.nonzero(np.diff([look["trips"] for look in looks], axis=0) == 0)
        ends = np.stack([points[steps, robots], points[steps + 1, robots]], axis=1)
        colours = np.array(self.colours(looks[-1]))[robots]
        return Lines(ends, (colours + paleness * (255 - colours)).round(), self._radius / 4)

    def plan(self, look: Data) -> Drawing:
        pairs = zip(look["poses"].tolist(), self.colours(look), strict=True)
        robots = [disc(pose, self._radius, colour, self._radius) for pose, colour in pairs]
        return self.goals(look) | {"robots": robots}

    def others(self, look: Data) -> Floats:
        """Return the shapes of the robots that the look's own can see."""
        poses = np.delete(look["poses"], look["own"], axis=0).tolist()
        return np.concatenate(
            [shapes.NO_SHAPES, *(shapes.moved(self._outline, *at) for at in poses)]
        )

    @staticmethod
    def glide(before: Data, after: Data, share: float) -> Data:
        """A robot that has started again appears at once, and does not slide across the floor."""
        change = after["poses"] - before["poses"]
        change[:, 2] = wrapped(change[:, 2])
        change[after["trips"] != before["trips"]] = 0
        poses, running = after["poses"] - (1 - share) * change, np.zeros_like(after["outcomes"])
        return {"poses": poses, "goals": after["goals"], "outcomes": running}

    def _endings(self, looks: Sequence[Data]) -> Iterator[Solid]:
        """Yield a bubble where another robot's episode has just ended. It grows for a moment."""
        for age, look in enumerate(reversed(looks)):
            for n in np.flatnonzero(look["outcomes"]).tolist():
                ending = ending_of(self._spec, self._spec.outcomes[look["outcomes"][n]])
                if ending and n != look["own"]:
                    size, (x, y, _) = self._radius * (2.6 + 0.5 * age), look["poses"][n].tolist()
                    yield Solid("sphere", (size, size, size), ending[1], (x, y, 0.0), opacity=0.4)

    def _coloured(self, colour: palette.Colour) -> list[Solid]:
        """Return the body in a colour. One from a robot's file keeps its own, on a coloured mat."""
        if colour not in self._bodies:
            body = [
                part._replace(colour=colour) if part.colour == palette.ROBOT else part
                for part in self._body
            ]
            if all(part.colour != palette.ROBOT for part in self._body):
                body.append(disc((0, 0), self._radius, colour, self._lift))
            self._bodies[colour] = body
        return self._bodies[colour]


class RoverLooks(ObstacleLooks):
    """A rover among its obstacles, with what it senses and what it makes of that."""

    barred = "It may not undo the turn that it has just made, or a table could dither for ever."

    def __init__(self, spec: Spec, scenery: Data) -> None:
        self.body, radius = Appearance(scenery), scenery["radius"]
        super().__init__(spec, scenery, self.body.lidar_height)
        if self.span > 1.2 * WIDEST_VIEW * radius:
            self.wide, self.close_up = True, WIDEST_VIEW * radius
        self._paint: tuple[Any, FloorImage | None] = (None, None)  # after what it shows
        self.crowd = CrowdPicture(self) if "robots" in scenery else None
        if self.crowd and not self.wide:
            self.film_zoom = 0.72 * self.close_up / (2 * self.span)  # a film shows the whole arena

    @cached_property
    def film_zoom(self) -> float:  # type: ignore[override]
        """A car is much smaller than the circle that its radius gives."""
        body = [
            part.vertices() for part in parts_of(self.body.draw(AT_REST)) if isinstance(part, Solid)
        ]
        length, width, height = np.ptp(np.concatenate(body), axis=0)
        return self.close_up / (FILM_DISTANCE * max((length * width) ** 0.5, height / 2))

    def draw(self, now: Snapshot) -> Drawing:
        look = now.look
        parts = self._senses(look) | self._sectors(now)
        floor: Drawing = {"paint": self._painted(now) or self.ruling}
        if self.crowd:
            own = self.robot(now._replace(past=()), look["pose"][2], parts)
            return own | floor | self.layout(now) | self.crowd.draw(now)
        parts = self.body.draw(look) | parts
        return self.robot(now, look["pose"][2], parts) | floor | self.layout(now)

    def layout(self, now: Snapshot) -> Drawing:
        """In a crowd only the followed robot's goal is filled in, in that robot's colour."""
        look, drawing = now.look, super().layout(now)
        if self.crowd:
            colour, reach = self.crowd.colours(look)[look["own"]], self.scenery["goal_radius"]
            goal = look["goal"]
            drawing["goal"] = None if goal is None else [disc(goal, reach, colour, self.lift)]
            del drawing["start"]
        return drawing

    def standing(self, look: Data) -> Floats:
        standing = super().standing(look)
        return np.concatenate([standing, self.crowd.others(look)]) if self.crowd else standing

    def glide(self, before: Data, after: Data, share: float) -> Data:
        look = super().glide(before, after, share)
        return look | self.crowd.glide(before, after, share) if self.crowd else look

    def plan(self, look: Data) -> Drawing:
        if self.crowd:
            layout = self.layout(Snapshot(look)) | {"start": None}
            return super().plan(look) | layout | self.crowd.plan(look)
        return super().plan(look)

    def traces(self, looks: list[Data]) -> Drawing:
        return {"trails": self.crowd.trails(looks, paleness=0.6)} if self.crowd else {}

    def legend(self, now: Snapshot) -> Iterator[str]:
        if self.crowd:
            yield (
                "Each robot drives to the ring of its own colour. A green bubble is an arrival, "
                "and a red one a collision. Green rays are the lidar of the robot that is followed."
            )
        else:
            yield from super().legend(now)
        if len(now.look["sensors"]):
            yield "Pink lines are its other sensors."
        lit = {part.colour for part in self._sectors(now).values() if isinstance(part, Patch)}
        if lit - {palette.GOAL}:
            yield (
                "Each lit sector is one part of the state: green is clear, yellow near and red "
                "nearest."
            )
        if palette.GOAL in lit:
            yield "The orange arc is the state's bin for the goal's direction."
        if self._painted(now):
            yield MAP_LEGEND if now.floor else TABLE_LEGEND
        if not self.crowd:
            yield from self.robot_legend(now)

    def panels(self, scene: Any, look: Data) -> list[Panel]:
        return [
            grid_panel(scene, self.plan(look)),
            *robot_panels(self.body, self.scenery),
            *sector_panels(self.spec.abstraction_named(), self.scenery),
        ]

    def _senses(self, look: Data) -> Drawing:
        lines = np.reshape(look["sensors"], (-1, 2, 2))
        sensors = np.insert(lines, 2, self.body.lidar_height, axis=2)
        width = min(self.radius, self.span / 40) / 7
        return self.rays(look) | {"sensors": Lines(sensors, SENSOR, width)}

    def _sectors(self, now: Snapshot) -> Drawing:
        return {
            f"sector {number}": self._sector(bins, index, self.lift * (2.5 + number / 10))
            for number, (bins, index) in enumerate(now.bins)
        }

    def _sector(self, bins: Bins, index: int, height: float) -> Patch | None:
        """Return what shows one bin of an axis, if anything does."""
        (low, high), radius, feature = bins.interval(index), self.radius, bins.axis.feature
        if feature in ("goal_bearing", "coming_bearing"):
            radii, colour = (4.4 * radius, 4.9 * radius), palette.GOAL
            start, end = max(low, -np.pi), min(high, np.pi)
        elif sector := sector_of(bins, self.scenery):
            start, end, body = sector
            colour = CLEAR if index == bins.count - 1 else MIDDLING if index else NEAR
            radii = 1.1 * radius, max(1.5 * radius, body + (low if colour == CLEAR else high))
            start, end = start + 0.025, end - 0.025
        else:
            return None
        return Patch(np.add([arc(edge, start, end, 17) for edge in radii], (0, 0, height)), colour)

    def _painted(self, now: Snapshot) -> FloorImage | None:
        """Return the values on the floor, which are worked out once for each grid or table."""
        if now.telemetry and (shown := now.floor or now.telemetry.q) is not self._paint[0]:
            self._paint = shown, self._values(now.telemetry, now.floor)
        return self._paint[1]

    def _values(self, table: Telemetry, noted: FloorValues | None) -> FloorImage | None:
        """Return a navigator's grid, or a table that has a row for each cell, if there is one."""
        if noted:
            return self._cells(noted.bounds, noted.values, noted.blocked)
        axes = table.abstraction.axes
        features = [bins.one_per_value and bins.axis.feature for bins in axes]
        if table.q is None or features != ["floor_cell"]:
            return None
        floor = FloorGrid(self.bounds, axes[0].axis.cell)
        q = np.where(table.visited[:, None], table.q, np.nan)[: floor.rows * floor.columns]
        q = q.reshape(*floor.shape, -1)
        values = q if table.choices == MOVE_NAMES else q.max(axis=2)
        return self._cells(extent(floor), values, np.zeros(floor.shape, bool))

    def _cells(self, bounds: Bounds, values: Floats, blocked: Flags) -> FloorImage:
        colours = np.where(blocked[..., None], palette.WALL, palette.FLOOR).astype(np.uint8)
        return FloorImage(colours, bounds, -self.lift / 2, np.where(blocked.T, np.nan, values.T).T)


def extent(floor: FloorGrid) -> Bounds:
    width, depth = floor.columns * floor.cell, floor.rows * floor.cell
    return floor.left, floor.top - depth, floor.left + width, floor.top


def grid_panel(scene: RoverScene, plan: Drawing) -> Panel:
    floor = FloorGrid(scene.bounds, scene.cell)
    cells = np.where(blocked_cells(scene)[..., None], BLOCKED, palette.LIGHT).astype(np.uint8)
    grid: Drawing = {"cells": FloorImage(cells, extent(floor))}
    if max(floor.shape) <= MOST_GRID_LINES:
        grid["lines"] = Lines(ruling(extent(floor), floor.cell), BLOCKED)
    return Panel(f"An episode, on a floor grid of {floor.cell:.3g} m", grid | plan)


def sector_of(bins: Bins, scenery: Data) -> tuple[float, float, float] | None:
    """Return the directions that an axis watches, and the range from which its edges count."""
    axis, angles = bins.axis, scenery["angles"]
    if axis.feature not in ("nearest", "travel", "room", "arc") or bins.count < 2:
        return None
    if axis.feature == "nearest":
        start, end = np.clip(axis.sector or (-np.pi, np.pi), angles.min(), angles.max())
        return start, end, 0.0
    start, end = axis.towards - 0.3, axis.towards + 0.3
    if axis.sector:
        start, end = max(start, axis.sector[0]), min(end, axis.sector[1])
    return start, end, scenery["radius"] + abs(axis.speed) * scenery["dt"]


def sector_panels(abstraction: Abstraction, scenery: Data) -> list[Panel]:
    axes = {bins: sector for bins in abstraction.axes if (sector := sector_of(bins, scenery))}
    if not axes:
        return []
    radius, angles = scenery["radius"], scenery["angles"]
    reach = 1.35 * max([2 * radius, *(bins.edges.max() + axes[bins][2] for bins in axes)])
    beams = [
        arc(reach, angle, angle, 2) * [[0], [1]]
        for angle in angles[:: 1 + len(angles) // MOST_BEAMS]
    ]
    parts: Drawing = {
        "beams": Lines(np.add(beams, (*scenery["mount"], 0)), palette.RAY),
        "the robot": disc((0, 0), radius, palette.ROBOT, radius),
    }
    for number, (bins, (start, end, body)) in enumerate(axes.items()):
        colour, rim = palette.OPTIONS[number % len(palette.OPTIONS)], arc(1, start, end)
        ends = bins.edges + body
        wedges = {str(end): Patch(np.array([0 * rim, end * rim]), colour, 0.3) for end in ends}
        parts[bins.axis.label] = Group(dict(wedges))
    upright: Drawing = {
        name: Group({name: part}, rotation=solids.rotation(np.pi / 2))
        for name, part in parts.items()
    }
    legend = [bins.axis.label for bins in axes]
    return [Panel("Lidar beams and sectors; the robot faces up", upright, None, legend)]


def robot_panels(body: Appearance, scenery: Data) -> list[Panel]:
    if not (found := body.description):
        return []
    radius, angles, mount = scenery["radius"], scenery["angles"], (*scenery["mount"], 0)
    outline = np.insert([*found.footprint, found.footprint[0]], 2, 0, axis=1)
    x, y, _ = (outline.min(axis=0) + outline.max(axis=0)) / 2
    z, away = found.height / 2, 2.4 * np.hypot(np.ptp(outline, axis=0).max(), found.height)
    close = Viewpoint((x + 0.7 * away, y - 0.55 * away, z + 0.45 * away), (x, y, z))
    rim, half = arc(1.4 * radius, angles.min(), angles.max(), 61), found.track / 4
    wheels = [
        part._replace(position=mounted.centre) for mounted in body.wheels for part in mounted.solids
    ]
    supports = [
        [(support, -half, z), (support, half, z)]
        for support in found.supports
        if support is not None
    ]
    plan: Drawing = {
        "field of view": Patch(np.add([0 * rim, rim], mount), palette.RAY, 0.2),
        "footprint": Lines(solids.segments(outline), palette.ROBOT, radius / 30),
        "wheels": [part._replace(colour=palette.DARK) for part in wheels],
        "supports": Lines(np.reshape(supports, (-1, 2, 3)), palette.GOAL, radius / 30),
        "lidar": disc(mount, radius / 11, palette.RAY, 4 * z),
        "centre of mass": disc(found.centre_of_mass, radius / 18, palette.OBSTACLE, 5 * z),
    }
    return [
        Panel(f"The robot: {found.name}", body.draw(AT_REST), close),
        Panel("From above; it faces right", plan, None, list(plan)),
    ]


class RoverEpisode(Episode):
    """A rover's episode, with where it truly was."""

    def hidden(self) -> list[Signal]:
        poses = np.array([look["pose"] for look in self.looks]).T
        return [Signal(f"true_{name}", POSE[name], poses[n]) for n, name in enumerate(POSE)]

    def plotted(self) -> list[Signal]:
        """A path is better seen in a report or a film, and commands say what actions mean."""
        left_out = {*POSE, "movers", "reward"}
        if self.commands() is not None:
            left_out.add("action")
        return [signal for signal in super().plotted() if signal.name not in left_out]
