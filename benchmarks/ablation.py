"""What each rule that fits a scene is worth: python benchmarks/ablation.py [WORD ...] [--seeds N]

Each rule is tried on a variant that it exists for, beside that variant with every rule. A rule is
taken out by holding its function at the bundled robot's value. Robots move by equations.
"""

import argparse

import robosim

FAST, FEW_BEAMS, DELAY = {"robot.speed": 1.5}, {"lidar.beams": 5}, {"delay": 1}
FIRST_SEED, EPISODES = 1, 300  # the results' seeds count from 100

PLAIN_STATES = {  # the 36 of docs/abstraction.md
    "abstraction.axes": [
        {"name": "goal", "feature": "goal_bearing", "edges": [-0.3, 0.0, 0.3]},
        {"name": "left", "feature": "nearest", "sector": [0.0, 1.0], "edges": [0.25, 0.4]},
        {"name": "right", "feature": "nearest", "sector": [-1.0, 0.0], "edges": [0.25, 0.4]},
    ]
}

# A variant's name: its scene, its settings, and each change to try on it.
VARIANTS = {
    "usual rover": ("arena", {}, {"36 plain states": PLAIN_STATES}),
    "delayed rover": ("arena", DELAY, {"36 plain states": PLAIN_STATES}),
    "tiny, fast, delayed": (
        "arena",
        {"robot.radius": 0.04} | FAST | DELAY,
        {"no safe_radius": {"fit.safe_radius": 0.04}},
    ),
    "short steps": ("arena", {"dt": 0.05}, {"no steps_per_move": {"fit.steps_per_move": 1}}),
    "fast rover": (
        "arena",
        FAST,
        {
            "no safe_speed": {"fit.safe_speed": 1.5},
            "a third bin of speed": {"abstraction.axes.speed.edges": [0.15, 0.55]},
        },
    ),
    "fast, delayed, five beams": (
        "arena",
        FAST | DELAY | FEW_BEAMS,
        {"no overspeed": {"fit.overspeed": 0}},
    ),
    "five beams": ("arena", FEW_BEAMS, {}),
    "short track": (
        "cartpole",
        {"track_limit": 0.4},
        {"no safe_lean": {"fit.safe_lean": 1}},
    ),
    "light cart": (
        "cartpole",
        {"pole_length": 0.3, "cart_mass": 0.25},
        {"no cart_speed or pole_impulse": {"fit.cart_speed": 1, "fit.pole_impulse": 0}},
    ),
}


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("words", nargs="*", help="try only the variants that have one in the name")
    parser.add_argument("--seeds", type=int, default=2)
    given = parser.parse_args()
    for name, (scene, variant, changes) in VARIANTS.items():
        if given.words and not any(word in name for word in given.words):
            continue
        for title, change in {"as fitted": {}, **changes}.items():
            settings, results = variant | change | {"engine": "equations"}, []
            for seed in range(FIRST_SEED, FIRST_SEED + given.seeds):
                run = robosim.train(scene, seed=seed, settings=settings)
                success = run.evaluate(EPISODES, seed).success_rate
                results.append(f"{success:.1%} after {run.steps:,} steps")
            print(f"{name}, {title}: {'; '.join(results)}", flush=True)


if __name__ == "__main__":
    main()
