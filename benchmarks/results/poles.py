"""The cart-pole: as it is, as a rig with friction, noise and pushes, and swinging up."""

from trials import designed, show, show_baselines, tested, trained

RIG = {"friction": 0.1, "noise": [0.002, 0.02, 0.002, 0.02], "push.force": 5.0}


def cartpole(client):
    show("q-learning", runs := trained("cartpole", count=3))
    show_baselines(runs, "lqr")


def endurance(client):
    show("100,000 steps", trained("cartpole", count=3), 3, settings={"time_limit": 2000.0})


def rig(client):
    for title, runs in (
        ("q-learning", trained("cartpole", count=3, settings=RIG)),
        ("lqr", designed("cartpole", "lqr", RIG)),
        ("lqr, bang-bang", designed("cartpole", "lqr", RIG | {"bang_bang": True})),
    ):
        print(f"{title}: the largest push is {[largest_push(it) for it in runs]} N", flush=True)


def largest_push(run):
    """Bisect for the most whole newtons under which 95 episodes of 100 last."""
    survived, failed = 0, 32
    while failed - survived > 1:
        force = (survived + failed) // 2
        if tested(run, 100, settings={"push.force": force}).success_rate >= 0.95:
            survived = force
        else:
            failed = force
    return survived


def swingup(client):
    show("q-lambda", runs := trained("swingup", "q-lambda", count=2))
    show_baselines(runs, "random")
