"""The building cut open: its shafts on the left, and each floor's queue on the right."""

import numpy as np

from robosim import palette
from robosim.arrays import Data, Floats
from robosim.geometry.solids import Drawing, Group, Label, Solid, Viewpoint
from robosim.kinds.lifts.building import TRAIL
from robosim.palette import Colour
from robosim.spec import Spec
from robosim.world.looks import Editable, Looks, Snapshot

# Lengths are in storeys. x is 0 where the shafts meet the landings.
SHAFT, LANDING, SPACING = 1.5, 6.5, 0.36
IN_QUEUE = 14  # people who are drawn; a number stands for the rest
SLAB, WALL, WELL, CABIN = (150, 160, 176), (232, 236, 242), (64, 74, 94), (250, 240, 205)
EDITABLE = (
    Editable("floors", "Floors", 1, 60),
    Editable("cars", "Cars", 1, 16),
    Editable("capacity", "People in a car", 1, 60),
    Editable("up_traffic", "People going up, a minute", 0.5, 1000),
)


def colour_of(wait: float) -> Colour:
    """Return green for no wait, turning to red at a minute, in steps of ten seconds."""
    stops = np.transpose([palette.SUCCESS, palette.GOAL, palette.OBSTACLE])
    red, green, blue = (int(np.interp(wait // 10, (0, 3, 6), ink)) for ink in stops)
    return red, green, blue


def figure(x: float, z: float, colour: Colour) -> list[Solid]:
    return [
        Solid("cylinder", (0.26, 0.26, 0.44), colour, (x, -0.2, z + 0.22)),
        Solid("sphere", (0.22, 0.22, 0.22), colour, (x, -0.2, z + 0.55)),
    ]


class LiftsLooks(Looks):
    """Any moment within a step is drawn as it was, from the times that the look holds."""

    speed, fastest = 0.5, 20
    key = (
        "People turn from green to red over a minute of waiting, and a label marks who has waited "
        "longest. Blue dots are riders, and each car's number is under its shaft. "
        "A step lasts until a car next has a choice, so the clock runs unevenly. "
        "The return is minus the mean squared wait."
    )

    def __init__(self, spec: Spec, scenery: Data) -> None:
        super().__init__(spec, scenery)
        floors, left = scenery["floors"], -SHAFT * scenery["cars"]
        x, z, size = (left + LANDING) / 2, floors / 2 + 0.8, max(floors + 3, LANDING - left)
        self.viewpoint = Viewpoint((x, -1.95 * size, z + 0.15 * size), (x, 0.0, z))
        self.close_up = 1.5 * size

    def fixed(self) -> Drawing:
        floors, cars = self.scenery["floors"], self.scenery["cars"]
        left = -SHAFT * cars
        middle, width = (left + LANDING) / 2, LANDING - left + 0.2
        solids = [
            Solid("box", (width, 0.1, floors), WALL, (middle, 0.4, floors / 2)),
            Solid("box", (width, 1.0, 0.15), SLAB, (middle, 0.0, floors + 0.07)),
        ]
        numbers: Drawing = {}
        for car in range(cars):
            x = left + SHAFT * (car + 0.5)
            solids.append(Solid("box", (SHAFT - 0.15, 0.06, floors), WELL, (x, 0.32, floors / 2)))
            numbers[f"shaft {car}"] = Label(str(car), (x, -0.5, -0.8), 0.8)
        for floor in range(floors):
            solids.append(
                Solid("box", (LANDING, 0.9, 0.08), SLAB, (LANDING / 2, 0.0, floor + 0.04))
            )
            place = left - 0.6, 0.0, floor + 0.2
            numbers[f"floor {floor}"] = Label(str(floor) if floor else "L", place, 0.8)
        return {"building": solids, **numbers}

    def glide(self, before: Data, after: Data, share: float) -> Data:
        """Of a long, quiet step, only the end is shown."""
        remembered = min(TRAIL, (TRAIL - 2) * self.scenery["floor_time"])
        lasted = np.clip(after["time"] - before["time"], 0, remembered)
        return after | {"time": after["time"] - (1 - share) * lasted, "choosing": None}

    def draw(self, now: Snapshot) -> Drawing:
        look, time, floors = now.look, now.look["time"], self.scenery["floors"]
        riding = (look["boarded"] <= time) & (time < look["delivered"])
        drawing: Drawing = {}
        for car, trail in enumerate(np.asarray(look["trails"])):
            place = SHAFT * (car + 0.5 - self.scenery["cars"]), 0.0, self._height(trail, time)
            load = np.count_nonzero(riding & (look["car"] == car))
            drawing[f"car {car}"] = Group(self._cabin(int(load)), place)
        if look["choosing"] and not now.ending:
            car, floor = look["choosing"]
            place = SHAFT * (car + 0.5 - self.scenery["cars"]), -0.5, floor + 1.0
            drawing["choosing"] = Label("pass or stop?", place, 0.8)

        waiting = np.flatnonzero((look["arrived"] <= time) & (time < look["boarded"]))
        waiting, people = waiting[look["arrived"][waiting].argsort()], list[Solid]()
        for floor in range(floors):
            queue = waiting[look["origin"][waiting] == floor]
            for rank, person in enumerate(queue[:IN_QUEUE]):
                x = 0.4 + SPACING * rank
                people += figure(x, floor + 0.08, colour_of(time - look["arrived"][person]))
            words = [f"+{len(queue) - IN_QUEUE}"] if len(queue) > IN_QUEUE else []
            if len(queue) and queue[0] == waiting[0]:
                words.append(f"longest: {time - look['arrived'][queue[0]]:.0f} s")
            place = min(1.9 + SPACING * len(queue), LANDING), -0.5, floor + 0.2
            drawing[f"queue {floor}"] = Label(", ".join(words), place, 0.8) if words else None
        clock = f"{time // 60:.0f}:{time % 60 // 1:02.0f}   mean wait {look['mean_wait']:.1f} s"
        return drawing | {"people": people, "clock": Label(clock, (-1.5, 0.0, floors + 0.4))}

    def _height(self, trail: Floats, time: float) -> float:
        """A car stays at a floor until it must leave, to reach the next when its trail says."""
        times, floors = trail.T
        ahead = int(np.clip(times.searchsorted(time), 1, len(times) - 1))
        leaves = times[ahead] - self.scenery["floor_time"]
        return float(np.interp(time, (leaves, times[ahead]), floors[ahead - 1 : ahead + 1]))

    def _cabin(self, load: int) -> Drawing:
        """Return a car, with a dot for each rider."""
        across = int(np.ceil(np.sqrt(1.25 * self.scenery["capacity"])))
        size, solids = 1.0 / across, [Solid("box", (1.2, 0.5, 0.92), CABIN, (0.0, 0.0, 0.5))]
        for row, column in (divmod(rider, across) for rider in range(load)):
            place = size * (column + 0.5) - 0.5, -0.25, 0.1 + size * (row + 0.5)
            solids.append(Solid("sphere", (0.9 * size,) * 3, palette.START, place))
        return {"cabin": solids}

    def curve(self, looks: list[Data]) -> tuple[str, Floats]:
        waiting = [np.count_nonzero(look["boarded"] > look["time"]) for look in looks]
        return "people waiting", np.array(waiting, float)

    def achieved(self, looks: list[Data]) -> str:
        return f"mean wait {looks[-1]['mean_wait']:.1f} s"
