"""The balancer's learned skill and policy over options, beside designs that learn nothing.

python benchmarks/balancer.py [standing] [arena] [designed]
"""

import numpy as np
from robosim_controllers.lqr import Lqr
from trials import cpu_seconds, main, show_rates

from robosim import train
from robosim.abstraction.lidar import free_travel, wrapped

SEEDS = range(100, 105)  # the settings were chosen on lower ones
WEIGHT = 2.5 * 9.8
FEW = 40  # episodes, for each variation of a test
STANDING = {
    "following 0.5 m/s and 1 rad/s": {"wanted.speed": 0.5, "wanted.turn_rate": 1.0},
    "a quarter of the substep": {"substep": 0.005},
    **{f"pushes of {it:g} of its weight": {"push.force": it * WEIGHT} for it in (0.6, 1, 1.4)},
}


class Avoider(Lqr):
    """The regulator, sent along the clear way that is nearest to the goal's direction.

    This is after the vector field histogram (Borenstein & Koren, 1991).
    """

    ways = np.linspace(-1.5, 1.5, 31)
    cruise, margin, clear = 0.4, 0.07, 0.6

    def act(self, view):
        lidar, ranges = view.fields["ranges"], view["ranges"][:, None]
        angles = np.array(lidar.angles) - self.ways[:, None]
        room = free_travel(ranges, angles, lidar.radius + self.margin, lidar.high)
        lacking = np.maximum(np.minimum(self.clear, view["goal_distance"])[:, None] - room, 0)
        detour = np.abs(wrapped(self.ways - view["goal_bearing"][:, None]))
        dither = np.abs(self.ways - 0.3 * view["turn_rate"][:, None])
        way = self.ways[(10 * lacking + detour + 0.6 * dither).argmin(axis=1)]
        ahead = room[:, len(self.ways) // 2]
        speed = np.minimum(self.cruise * np.cos(way), ahead + 0.1).clip(0)
        seen = view.observation.copy()
        seen[:, view.fields.column("speed_error")] -= speed
        seen[:, view.fields.column("turn_error")] -= (3 * way).clip(-1.8, 1.8)
        return super().act(view._replace(observation=seen))


def trained(client, scene, seeds=SEEDS):
    for seed in seeds:
        began = cpu_seconds()
        run = train(scene, seed=seed, connect=client.address)
        print(f"seed {seed}: {run.steps:,} steps, {cpu_seconds() - began:.0f} s of CPU", flush=True)
        yield seed, run


def show(title, tests):
    show_rates(title, [it.success_rate for it in tests])
    names = [name for name in tests[0] if name.startswith(("mean_", "path_"))]
    means = {name: np.mean([it[name] or np.nan for it in tests]) for name in names}
    print("   ", ", ".join(f"{name} {mean:.3g}" for name, mean in means.items()), flush=True)


def standing(client):
    runs = list(trained(client, "balancer"))
    show("learned", [run.evaluate(128, seed) for seed, run in runs])
    seed, first = runs[0]
    for baseline in ("lqr", "random"):
        show(baseline, [first.evaluate(128, seed, controller=baseline)])
    off = first.evaluate(128, seed, settings={"robot.torque": 0})
    print(f"motors off: {off.outcomes}, all within {off.each.length.max() * 0.04:.2f} s")
    for title, keys in STANDING.items():
        show(f"learned, {title}", [run.evaluate(FEW, seed, settings=keys) for seed, run in runs])
        show(f"lqr, {title}", [first.evaluate(FEW, seed, settings=keys, controller="lqr")])


def arena(client):
    for seed, run in trained(client, "balancer-arena", SEEDS[:3]):
        test = run.evaluate(200, seed)
        show(f"learned, {test.outcomes}", [test])
        if seed == SEEDS[0]:
            show("random options", [run.evaluate(FEW, controller="policy_over_options=random")])


def designed(client):
    run = train("balancer-arena", Avoider, steps=1, connect=client.address)
    test = run.evaluate(400, SEEDS[0])
    show(f"the regulator and a rule for avoiding, {test.outcomes}", [test])


if __name__ == "__main__":
    main(standing, arena, designed)
