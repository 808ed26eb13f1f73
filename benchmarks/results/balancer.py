"""The balancer's learned skill and policy over options, beside designs that learn nothing."""

import numpy as np
from robosim_controllers.lqr import Lqr
from trials import BASELINE_EPISODES, designed, show, show_baselines, trained

from robosim.abstraction.lidar import free_travel, wrapped

WEIGHT = 2.5 * 9.8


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


def balancer(client):
    runs = trained("balancer", count=3)
    for share in (0.2, 0.6, 1.0):
        settings = {"push.force": round(share * WEIGHT, 2)}
        show(f"pushed with {share:g} of its weight", runs, 40, settings=settings)
        show_baselines(runs, "lqr", episodes=40, settings=settings)


def balancer_arena(client):
    show("options", trained("balancer-arena", count=2))
    show("  lqr, and a rule for avoiding", designed("balancer-arena", Avoider), BASELINE_EPISODES)
