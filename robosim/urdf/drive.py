"""Finds a robot's wheels, and tells from them how it drives and which way it faces.

Files are ambiguous, so much here is a guess. Each guess leaves a note, and yields to `Choices`.
"""

import math
import re
from dataclasses import dataclass, replace
from functools import cached_property
from typing import Literal
from xml.etree.ElementTree import Element

import numpy as np

from robosim.arrays import Floats
from robosim.errors import BadInput
from robosim.urdf.description import MAX_WHEELS
from robosim.urdf.files import Inspection, listed, number
from robosim.urdf.gazebo import Plugins
from robosim.urdf.links import RobotLink, check_names, moved, read_inertial
from robosim.urdf.shapes import Geometry, points_of

CASTER = re.compile("cast[eo]r|swivel|passive|idler|(?<![a-z])ball(?![a-z])")
_OMNI = re.compile("mecanum|omni|swedish")
_WHEEL = re.compile("wheel|t[iy]re")
_STEERING = re.compile("(?<!skid)(?<!skid.)steer|knuckle|kingpin|front.*hinge")
_END = re.compile("front|rear|back|(?<![a-z])(fr|re)(?![a-z])")
_MIN_ROLLERS = 6  # fewer joints on a link are not rollers, and make it a limb or a bogie
_MAX_CANDIDATES = 100  # for wheels, with gears and pulleys
_LEVEL = 0.3  # the largest sine of a wheel's camber
_USUAL_STEERING = 0.5
_AXES = dict(zip("xyz", np.eye(3), strict=True))


@dataclass(frozen=True, eq=False)
class WheelLink:
    """A wheel, in the frame of the root."""

    link: RobotLink
    centre: Floats
    axis: Floats
    radius: float
    measured: bool = True  # False if its shape is missing, so that its radius is a guess
    is_ball: bool = False
    remark: str = ""  # for the user, if the file does not plainly describe a wheel

    def is_parallel_to(self, other: "WheelLink") -> bool:
        return bool(abs(self.axis @ other.axis) > 0.9)


Pivots = dict[WheelLink, RobotLink]  # the link that turns each wheel about the vertical


@dataclass(frozen=True)
class Drive:
    """The wheels on which a robot drives, and their dimensions in metres and radians."""

    kind: Literal["differential", "skid", "car"]
    frame: Floats  # 4×4, from the frame of the root to the driving frame
    fixed: list[WheelLink]  # the wheels that always point ahead
    steered: list[WheelLink]
    radius: float
    track: float
    wheelbase: float
    steering: float

    @property
    def wheels(self) -> list[WheelLink]:
        return self.fixed + self.steered

    @cached_property
    def wheel_links(self) -> set[RobotLink]:
        return {link for wheel in self.wheels for link in wheel.link.rigid_body()}

    @property
    def front(self) -> float:
        """The angle from the file's +x to ahead, anticlockwise as seen from above."""
        return math.atan2(round(-self.frame[1, 0], 9) + 0.0, self.frame[0, 0])


def find_drive(geometry: Geometry, plugins: Plugins, inspection: Inspection) -> Drive:
    """Return the drive, or say what kind of machine this is instead."""
    choices = inspection.choices
    check_names("robot.urdf.wheels", "link", choices.wheels, [link.name for link in geometry])
    stances = [Stance(name, geometry, plugins, inspection) for name in choices.up or "zy"]
    if stances[-1].contacts() > stances[0].contacts() > 0:
        stances.reverse()
    for stance in stances:
        if drive := stance.drive():
            if stance.up[1] and not choices.up:
                inspection.note("It is taken to be modelled with y up; robot.urdf.up=z overrules")
            return drive
    raise _without_wheels(list(geometry), plugins)


class Stance:
    """A robot stood with one of the file's axes up, and the wheels that then reach the floor."""

    def __init__(
        self, up: str, geometry: Geometry, plugins: Plugins, inspection: Inspection
    ) -> None:
        self.up, self._geometry, self._plugins = _AXES[up], geometry, plugins
        self._inspection, self._choices = inspection, inspection.choices
        self._spinning = self._spinning_wheels()

    def contacts(self) -> int:
        """Count the spinning wheels and the casters that touch the floor."""
        if not (wheels := self._on_the_floor(self._spinning)):
            return 0
        floor = wheels[0].centre @ self.up - wheels[0].radius
        casters = (
            shapes.solid for link, shapes in self._geometry.items() if CASTER.search(link.label)
        )
        gaps = [(points_of(solid) @ self.up).min() - floor for solid in casters if solid]
        return len(wheels) + sum(abs(gap) < 0.3 * wheels[0].radius for gap in gaps)

    def drive(self) -> Drive | None:
        """Return the drive, if two of the wheels share an axle that does not steer.

        A wheel that cannot spin is often only a caster. So it counts if it steers or the user names
        it, or if there would be no axle without it.
        """
        rigid = self._rigid_wheels() if self.up[2] or self._choices.up else []
        pivots = self._pivots(self._spinning + rigid)
        sure = [wheel for wheel in rigid if wheel in pivots and not wheel.is_ball]
        asked = self._choices.wheels or self._choices.drive in ("car", "skid")
        if asked or all(wheel in pivots for wheel in self._spinning):
            sure = rigid
        elif len(sure) < 2:
            sure = []
        for extra in (sure, rigid):
            wheels = self._on_the_floor(self._spinning + extra)
            pivots = self._pivots(wheels)
            straight = [wheel for wheel in wheels if wheel not in pivots]
            if fixed := _main_wheels(straight):
                _check_wheels_drive(fixed, straight)
                steered = {
                    wheel: pivot
                    for wheel, pivot in pivots.items()
                    if self._is_steered(wheel, pivot, fixed[0].radius)
                }
                for wheel in self._on_the_floor(self._spinning + rigid):
                    if wheel not in wheels and not wheel.is_ball and _is_pair(wheel, fixed[0]):
                        remark = "Wheels that cannot spin are taken for casters"
                        remark += ", unless robot.drive is car or skid"
                        self._inspection.note(remark, wheel.link.joint_name)
                return self._measure(fixed, steered)
        wheels = self._on_the_floor(self._spinning)
        pivots = self._pivots(wheels)
        if len(pivots) >= 2 and any("wheel" in wheel.link.label for wheel in wheels):
            raise _unsupported("this is a swerve drive, in which every wheel steers", "car")
        if len(wheels) - len(pivots) >= 3 and not all(map(wheels[0].is_parallel_to, wheels)):
            raise _unsupported("this is an omni-wheeled base")
        return None

    # Which links are wheels

    def _is_named(self, link: RobotLink) -> bool:
        return link.name in self._choices.wheels or bool(_WHEEL.search(link.label))

    def _candidates(self) -> list[RobotLink]:
        chosen = self._choices.wheels
        return [link for link in self._geometry if link.name in chosen or not chosen]

    def _spinning_wheels(self) -> list[WheelLink]:
        """Return the wheels on level joints that turn freely."""
        links = [
            link
            for link in self._candidates()
            if link.turns
            and abs(link.axis @ self.up) < _LEVEL
            and (link.reach >= math.pi - 0.01 or self._is_named(link))
            and not 0 < len(_rollers(link)) < _MIN_ROLLERS
        ]
        on_rims = {roller for link in links for roller in _rollers(link)}
        links = [link for link in links if link not in on_rims]
        if len(links) > _MAX_CANDIDATES:
            raise BadInput(f"it has more than the limit of {MAX_WHEELS} wheels")
        shaped = [link for link in links if any(self._geometry[p].solid for p in link.rigid_body())]
        wheels = [wheel for link in shaped for wheel in self._measured(link, link.axis)]
        # Beside real wheels, one that was never given a shape is only there for a controller.
        enough = sum(not CASTER.search(wheel.link.label) for wheel in wheels) >= 2
        for link in links:
            if link not in shaped and (self._is_lost(link) or not enough):
                wheels += self._guessed(link, link.axis, links)
        return wheels

    def _rigid_wheels(self) -> list[WheelLink]:
        """Return the links that are named and shaped as wheels, but cannot spin."""
        taken = {part for wheel in self._spinning for part in wheel.link.rigid_body()}
        named = [
            link
            for link in self._candidates()
            if link.name in self._choices.wheels or _WHEEL.search(link.name.lower())
        ][:_MAX_CANDIDATES]
        axis = self._spinning[0].axis if self._spinning else np.cross(self.up, _AXES["x"])
        wheels = []
        for link in named:
            if link.parent and link not in taken and not _rollers(link):
                lost = self._is_lost(link)
                found = self._guessed(link, axis, named) if lost else self._measured(link, None)
                if found:
                    taken.update(link.rigid_body())
                wheels += found
        return wheels

    def _measured(self, link: RobotLink, joint_axis: Floats | None) -> list[WheelLink]:
        """Return the wheel that a link's shapes describe, or the two at the ends of a shaft."""
        body = [self._geometry[part] for part in link.rigid_body()]
        felt = points_of([mesh for shapes in body for mesh in shapes.collision])
        seen = points_of([mesh for shapes in body for mesh in shapes.visual])
        if not (shapes := [points for points in (felt, seen) if len(points)]):
            return []
        # Failing its joint's axis, a disc's own is the level direction in which it is thinnest.
        axes = [*link.pose[:3, :3].T, *_AXES.values()]
        axes = [axis for axis in axes if abs(axis @ self.up) < _LEVEL]
        axes.sort(key=lambda axis: round(np.ptp(shapes[-1] @ axis), 4))
        if joint_axis is not None:
            axes.insert(0, joint_axis)
        for axis in axes if self._is_named(link) else axes[:1]:
            for points in shapes:
                wheels, is_round = _discs(link, points, axis, self.up)
                if not is_round:
                    continue
                if joint_axis is None:
                    remark = "Wheels whose joints do not let them spin are taken to spin"
                elif axis is not joint_axis:
                    remark = "Wheels are taken to spin as they are drawn, not on their joints' axis"
                elif points is not shapes[0]:
                    remark = (
                        "Wheels are measured as drawn, since their collision shapes are not round"
                    )
                else:
                    remark = ""
                return [replace(wheel, remark=remark) for wheel in wheels]
        if not self._is_named(link) or (joint_axis is None and self._spinning):
            return []
        remark = "Wheels that are not round are measured by their height"
        return [replace(w, remark=remark) for w in _discs(link, shapes[0], axes[0], self.up)[0]]

    def _is_lost(self, link: RobotLink) -> bool:
        """Tell whether a link was given meshes, but has no shape that could be loaded."""
        body = [self._geometry[part] for part in link.rigid_body()]
        return any(shapes.missing for shapes in body) and not any(shapes.solid for shapes in body)

    def _guessed(self, link: RobotLink, axis: Floats, others: list[RobotLink]) -> list[WheelLink]:
        """Size a wheel that has no shape by a plug-in, its height or its inertia, in that order."""
        at_corner = _END.search(link.label) and re.search("left|right", link.label)
        if not (self._is_named(link) or at_corner or self._plugins.kinds):
            return []
        centre, inertial = link.pose[:3, 3], read_inertial(link)
        height = float(centre @ self.up)  # exporters often put the root on the floor
        span = max(float(np.linalg.norm(other.pose[:3, 3] - centre)) for other in others)
        floors = [other.pose[:3, 3] for other in self._geometry if "footprint" in other.name]
        guesses = [] if CASTER.search(link.label) else self._plugins.wheel_radii()
        guesses += [float((centre - floor) @ self.up) for floor in floors]
        if inertial:
            disc = math.sqrt(abs(2 * axis @ inertial.tensor @ axis) / inertial.mass)
            guesses.append(height if 0.7 * disc < height < 2.5 * disc else disc)
            offset = (inertial.centre - centre) @ axis
            centre = centre + axis * (offset if abs(offset) < span / 4 else 0)
        radius = next((r for r in (*guesses, height) if span / 25 < r < span * 0.6), span / 6)
        return [WheelLink(link, centre, axis, float(radius), False)] if radius > 1e-3 else []

    def _on_the_floor(self, wheels: list[WheelLink]) -> list[WheelLink]:
        """Return the lowest wheels, unless the body that carries them reaches far below them."""
        main = [wheel for wheel in wheels if not CASTER.search(wheel.link.label)] or wheels
        if not main or self._choices.wheels:
            return wheels
        largest = max(wheel.radius for wheel in main)
        bottoms = {wheel: wheel.centre @ self.up - wheel.radius for wheel in main}
        floor = min(bottoms[wheel] for wheel in main if wheel.radius > largest / 3)
        low = [wheel for wheel in main if bottoms[wheel] < floor + 0.3 * wheel.radius]
        carriers = {link for w in low for link in w.link.ancestors() if link.name != "world"}
        body = points_of([mesh for link in carriers for mesh in self._geometry[link].solid])
        return [] if len(body) and (body @ self.up).min() < floor - 1.5 * largest else low

    # Which wheels steer

    def _pivots(self, wheels: list[WheelLink]) -> Pivots:
        """Return what turns wheels about the vertical, or else what is named as if it did."""
        chains = {wheel: [wheel.link, *wheel.link.ancestors()] for wheel in wheels}
        turning: Pivots = {}
        named: Pivots = {}
        for wheel, chain in chains.items():
            for link in chain:
                if all(link in other for other in chains.values()):  # it carries the whole robot
                    break
                upright = link.turns and abs(link.axis @ self.up) > 0.8
                if upright or (not link.moves and re.search("cast[eo]r", link.label)):
                    turning.setdefault(wheel, link)
                elif not (link is wheel.link and link.turns) and _STEERING.search(link.label):
                    named.setdefault(wheel, link)
        if all(turning.get(wheel) is wheel.link for wheel in wheels):  # the axes are wrong
            turning = {}
        casters = {wheel: link for wheel, link in turning.items() if CASTER.search(link.label)}
        if self._choices.drive == "skid":
            return casters
        pivots = named | casters if turning == casters and len(named) < len(wheels) else turning
        if self._choices.drive == "car" and len(pivots) == len(wheels):
            return casters
        return pivots

    def _is_steered(self, wheel: WheelLink, pivot: RobotLink, radius: float) -> bool:
        """Tell a steered wheel from a caster, which is small, trails its pivot and turns freely."""
        kinds = self._plugins.kinds
        if self._choices.drive in ("differential", "skid", "car"):
            return self._choices.drive == "car"
        if _STEERING.search(pivot.label) or kinds & {"ackermann", "tricycle"}:
            return True
        if CASTER.search(pivot.label) or "diff" in kinds or wheel.radius < 0.7 * radius:
            return False
        trail = abs((wheel.centre - pivot.pose[:3, 3]) @ np.cross(wheel.axis, self.up))
        return bool(pivot.reach < math.pi / 2 or trail < 0.1 * wheel.radius)

    def _steering_angle(self, pivots: list[RobotLink]) -> float:
        if locked := [p.joint_name for p in pivots if not p.turns or abs(p.axis @ self.up) < 0.8]:
            remark = "Joints that are locked or level are taken to steer, unless robot.drive=skid"
            self._inspection.note(remark, *locked)
        angles = [pivot.travel for pivot in pivots]
        angles += self._plugins.figures("max_steer", "steering_limit")
        if believable := [angle for angle in angles if 0.05 < angle < 1.4]:
            return min(believable)
        self._inspection.note(
            f"Assumed that it steers by up to robot.steering {_USUAL_STEERING} rad"
        )
        return _USUAL_STEERING

    # Its dimensions

    def _measure(self, fixed: list[WheelLink], pivots: Pivots) -> Drive:
        axle = np.sum([wheel.axis * np.sign(wheel.axis @ fixed[0].axis) for wheel in fixed], axis=0)
        along = np.cross(axle, self.up) / np.linalg.norm(np.cross(axle, self.up))
        fixed, steered = _outer(fixed, axle), _outer(list(pivots), axle)
        if len(steered) == 1 and not self._choices.drive:
            raise _unsupported("this is a tricycle drive, with one steered wheel", "car")
        steering = [pivots[wheel] for wheel in steered]
        if len(steered) > 1 and len(set(steering)) == 1:
            # A whole axle pivots. Either half may be the root, so the nearer axle is what steers.
            near, far = (
                abs((axle[0].centre - steering[0].pose[:3, 3]) @ along) for axle in (steered, fixed)
            )
            if min(near, far) > (near + far) / 4 and not self._choices.drive:
                raise _unsupported("this is an articulated vehicle, which bends to steer", "car")
            if far < near:
                fixed, steered = steered, fixed
        ahead = self._heading(along, fixed, steered)
        if self._choices.drive == "car" and not steered:
            foremost = max(wheel.centre @ ahead for wheel in fixed)
            steered = [w for w in fixed if w.centre @ ahead > foremost - w.radius]
            if not (fixed := [wheel for wheel in fixed if wheel not in steered]):
                raise BadInput("robot.drive: a car needs two axles, and only one was found")
        for wheel in fixed + steered:
            if wheel.remark:
                self._inspection.note(wheel.remark, wheel.link.joint_name)

        frame = np.eye(4)
        frame[:3, :3] = ahead, np.cross(self.up, ahead), self.up
        centres = moved(frame, np.array([wheel.centre for wheel in fixed]))
        middle = (centres.min(axis=0) + centres.max(axis=0)) / 2
        radius = float(np.mean([wheel.radius for wheel in fixed]))
        frame[:3, 3] = -middle[0], -middle[1], radius - centres[:, 2].min()
        on_left = centres[:, 1] > middle[1]
        if not on_left.any():
            raise _unsupported("its wheels that do not steer stand in one line")
        track = float(centres[on_left, 1].mean() - centres[~on_left, 1].mean())
        if steered:
            reaches = [float(moved(frame, wheel.centre)[0]) for wheel in steered]
            if max(reaches) < 0:
                raise _unsupported("with that robot.urdf.front, it would steer by its rear wheels")
            if min(reaches) < radius / 2:
                raise _unsupported("it steers both front and rear wheels", "differential")
            angle = self._steering_angle(steering)
            return Drive("car", frame, fixed, steered, radius, track, max(reaches), angle)
        if (wheelbase := float(np.ptp(centres[:, 0]))) > radius and len(fixed) > 2:
            return Drive("skid", frame, fixed, [], radius, track, wheelbase, 0.0)
        return Drive("differential", frame, fixed, [], radius, track, 0.0, 0.0)

    def _heading(self, along: Floats, fixed: list[WheelLink], steered: list[WheelLink]) -> Floats:
        """Return `along` or its opposite, whichever is ahead. ROS says +x; CAD often differs."""
        nearest = np.abs(along).argmax()
        along = along * np.sign(along[nearest])
        if along[nearest] > 0.99999:  # the rest comes of writing 1.57 for π/2
            along = np.eye(3)[nearest]
        names = f"+{'xyz'[nearest]}", f"-{'xyz'[nearest]}"
        if (front := self._choices.front) is not None:
            if isinstance(front, str):
                asked = _AXES[front[1]] * (1 if front[0] == "+" else -1)
            else:
                asked = math.cos(front) * _AXES["x"] + math.sin(front) * np.cross(
                    self.up, _AXES["x"]
                )
            if abs(asked @ along) < 0.7:
                raise BadInput(f"robot.urdf.front: its wheels roll only to {' and '.join(names)}")
            return along * np.sign(asked @ along)
        if steered:
            signs = [float((steered[0].centre - fixed[0].centre) @ along)]
        else:
            signs = self._signs_of_front(along, fixed)
        backwards = sum(signs) < 0
        if backwards or along[0] < 0.9 or min(signs) <= -1:
            taken, other = names[::-1] if backwards else names
            remark = f"Its front is taken to be towards {taken} in the file"
            if not steered:
                remark += f"; robot.urdf.front={other} turns it round"
            self._inspection.note(remark)
        return -along if backwards else along

    def _signs_of_front(self, ahead: Floats, fixed: list[WheelLink]) -> list[float]:
        """Return weighted votes that `ahead` is forwards, and not backwards. None is sure."""
        middle = np.mean([wheel.centre for wheel in fixed], axis=0)
        left, margin = np.cross(self.up, ahead), fixed[0].radius / 4
        wheels = [(wheel.link.label, wheel.centre) for wheel in fixed]
        parts = []  # each where its shape is, since a frame may lie anywhere
        for link, shapes in self._geometry.items():
            points = points_of(shapes.solid) if shapes.solid else link.pose[None, :3, 3]
            parts.append((link.label, (points.min(axis=0) + points.max(axis=0)) / 2))

        def vote(named: list[tuple[str, Floats]], word: str, direction: Floats) -> float:
            places = [place for label, place in named if re.search(word, label)]
            offsets = [(place - middle) @ direction for place in places]
            return float(np.sign(sum(np.sign(x) for x in offsets if abs(x) > margin)))

        ends = np.sign(vote(parts, "front", ahead) + vote(parts, "(?<![a-z])(rear|back)", -ahead))
        sides = np.sign(vote(wheels, "left", left) + vote(wheels, "right", -left))
        rolls_ahead = np.sign(sum(round(float(wheel.axis @ left)) for wheel in fixed))
        convention = 0.5 if ahead[0] > 0.9 else 0.01
        return [2 * ends, sides, 0.7 * vote(parts, "camera", ahead), 0.4 * rolls_ahead, convention]


def _discs(
    link: RobotLink, points: Floats, axis: Floats, up: Floats
) -> tuple[list[WheelLink], bool]:
    """Return the wheels that some points would be about an axis, and whether they are round."""
    ahead = np.cross(axis, up) / np.linalg.norm(np.cross(axis, up))
    basis = np.array([ahead, np.cross(ahead, axis), axis])
    points = (points - link.pose[:3, 3]) @ basis.T
    middle, half = (points.max(axis=0) + points.min(axis=0)) / 2, np.ptp(points, axis=0) / 2
    if half[1] < 1e-3:
        return [], False
    distances = np.linalg.norm(points[:, :2] - middle[:2], axis=1)
    is_round = distances.max() < 1.1 * half[:2].min()
    radius = float(distances.max() if is_round else half[1])
    tread = np.sort(points[distances > 0.9 * distances.max(), 2])  # a hub may stick out to one side
    treads = np.split(tread, np.flatnonzero(np.diff(tread) > 1.5 * radius) + 1)
    if len(treads) != 2 or min(map(np.ptp, treads)) < radius / 20:  # or the ends of one cylinder
        treads = [tread]
    centres = [np.array([*middle[:2], (tread[0] + tread[-1]) / 2]) @ basis for tread in treads]
    is_ball = bool(np.ptp(half) < 0.1 * radius)
    wheels = [
        WheelLink(link, link.pose[:3, 3] + centre, axis, radius, is_ball=is_ball)
        for centre in centres
    ]
    centred = np.linalg.norm(middle[:2]) < 0.2 * half[1]
    return wheels, bool(is_round and (centred or _WHEEL.search(link.label)))


def _rollers(link: RobotLink) -> list[RobotLink]:
    """Return the links that move on a link's rigid body."""
    return [child for part in link.rigid_body() for child in part.children if child.moves]


def _main_wheels(wheels: list[WheelLink]) -> list[WheelLink]:
    """Return the largest wheels that stand side by side, on one axle or on parallel ones."""
    ordinary = [wheel for wheel in wheels if not _OMNI.search(wheel.link.label)]
    wheels = ordinary if len(ordinary) >= 2 else wheels
    paired = [a for a in wheels if any(_share_axle(a, b) for b in wheels)]
    if not paired:
        return []
    first = max(paired, key=lambda wheel: wheel.radius)
    main = [w for w in paired if w.radius > 0.75 * first.radius and w.is_parallel_to(first)]
    return main if len(main) >= 2 else []


def _is_pair(a: WheelLink, b: WheelLink) -> bool:
    return a.is_parallel_to(b) and math.isclose(a.radius, b.radius, rel_tol=0.2)


def _share_axle(a: WheelLink, b: WheelLink) -> bool:
    between = b.centre - a.centre
    apart = float(np.linalg.norm(between))
    in_line = abs(between @ a.axis) > 0.95 * apart > 0.5 * a.radius
    return _is_pair(a, b) and bool(in_line)


def _outer(wheels: list[WheelLink], axle: Floats) -> list[WheelLink]:
    """Return the wheels without any on the centre line, as a controller's bicycle model adds."""
    if len(wheels) < 3:
        return wheels
    places = np.array([wheel.centre @ axle for wheel in wheels])
    aside = np.abs(places - (places.min() + places.max()) / 2) >= np.ptp(places) / 10
    return [wheel for wheel, kept in zip(wheels, aside, strict=True) if kept]


# Other machines, so that a refusal can name them


def _unsupported(cause: str, nearest_drive: str = "") -> BadInput:
    message = f"{cause}; only differential, skid-steered and car-like robots can be driven"
    if nearest_drive:
        message += f". To drive it as one, add --set robot.drive={nearest_drive}"
    return BadInput(message)


def _check_wheels_drive(fixed: list[WheelLink], straight: list[WheelLink]) -> None:
    across = [wheel for wheel in straight if not wheel.is_parallel_to(fixed[0])]
    if sum(wheel.radius > 0.9 * fixed[0].radius for wheel in across) >= 2:
        raise _unsupported("this is an omni-wheeled base")
    limbs = [link.label for link in fixed[0].link.ancestors() if link.turns]
    if len(limbs) >= 2 and re.search("(?<![a-z])hip|knee|thigh|calf", " ".join(limbs)):
        raise _unsupported("this is a legged robot, with wheels for feet")


def check_not_omnidirectional(
    robot: Element, names: list[str], drive: Drive, plugins: Plugins, inspection: Inspection
) -> None:
    """Refuse a base that is plainly mecanum, and note one that may be.

    `names` are those of the file, the robot and the macros that it uses.
    """

    def has_rollers(link: RobotLink) -> bool:
        meshes = [mesh.get("filename", "").rpartition("/")[2] for mesh in link.element.iter("mesh")]
        return bool(_rollers(link) or _OMNI.search(" ".join([link.label, *meshes]).lower()))

    def grips_diagonally(link: RobotLink) -> bool:
        tags = (tag for tag in robot.findall("gazebo") if tag.get("reference") == link.name)
        grips = [grip.get("value") or grip.text or "" for tag in tags for grip in tag.iter("fdir1")]
        return any(sum(bool(number(word)) for word in grip.split()) == 2 for grip in grips)

    if drive.kind != "skid":
        return
    links = [wheel.link for wheel in drive.fixed]
    sideways = plugins.kinds & {"mecanum", "omni", "planarmove", "forcebased"}
    if all(map(has_rollers, links)) or (sideways and not plugins.kinds & {"diff", "skid"}):
        raise _unsupported("this is a mecanum or omnidirectional base", "skid")
    remark = "Its wheels may be mecanum, but it is driven as skid-steered and never sideways"
    if sideways or _OMNI.search(" ".join(names).lower()):
        inspection.note(f"{remark}. The sign is the name of its file, a macro or a plug-in")
    elif all(map(grips_diagonally, links)):
        inspection.note(f"{remark}. The sign is their diagonal friction")


def _without_wheels(links: list[RobotLink], plugins: Plugins) -> BadInput:
    """Return the refusal of a machine with no pair of wheels, which says what it seems to be."""
    labels = " ".join(link.label for link in links)
    limbs = [link for link in links if link.turns]
    carts = [link for link in links if link.joint.get("type") == "prismatic"]
    poles = [link for link in limbs if carts and carts[0] in link.ancestors()]
    if 1 <= len(poles) <= 2 and all(abs(link.axis[2]) < _LEVEL for link in (carts[0], *poles)):
        return BadInput(
            "this is a cart-pole, which needs no file; use the scene cartpole, and set its keys "
            "cart_mass, pole_mass, pole_length, track_limit and force (robosim explain cartpole)"
        )
    if "tracked" in plugins.kinds or re.search(r"track|crawler|caterpillar", labels):
        return _unsupported("this is a tracked robot with no wheels")
    if len(limbs) >= 4 and re.search(r"leg|knee|hip|thigh|ankle|foot(?!print)", labels):
        return _unsupported("this is a legged robot")
    if re.search(r"rotor|propeller", labels):
        return _unsupported("this is a flying or floating robot")
    if len(limbs) >= 2 and "wheel" not in labels:
        return _unsupported("this is an arm or another mechanism without wheels")
    cause = "found no pair of wheels that reach the floor and turn about one level axis"
    if joints := [
        f"{link.joint_name} about {' '.join(f'{x:.2g}' for x in link.axis.round(2) + 0.0)}"
        for link in limbs
    ]:
        cause += f" (its joints turn: {listed(joints)})"
    return BadInput(f"{cause}; correct the file, or name its wheels' links in robot.urdf.wheels")
