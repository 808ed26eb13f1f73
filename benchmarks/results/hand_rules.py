"""Rules written by hand on a table's own bins and actions, so told exactly what the table is.

Each lists the actions that it would like, best first, and the first that is allowed is taken.
"""

import numpy as np

import robosim


class HandRule(robosim.Controller):
    def act(self, view):
        names, actions = self.spec.action_names, []
        states = np.transpose(np.unravel_index(view.state, self.spec.abstraction_named().shape))
        for state, allowed in zip(states, view.allowed, strict=True):
            wishes = [names.index(name) for name in self.wishes(*state)]
            actions.append(next((wish for wish in wishes if allowed[wish]), allowed.argmax()))
        return np.array(actions)


def both_ways(move, left_first):
    return [f"{move} left", f"{move} right"][:: 1 if left_first else -1]


class ArenaRule(HandRule):
    """Turn away from what is close ahead, and otherwise towards the goal if there is room."""

    def wishes(self, goal, speed, left, front_left, front_right, right):
        goal_is_left, front = goal >= 3, min(front_left, front_right)
        left_is_better = (front_left, left, goal_is_left) > (front_right, right, not goal_is_left)
        if front == 0:
            return both_ways("spin", left_is_better)
        if front == 1:
            way, is_open = ("left", left) if left_is_better else ("right", right)
            return [f"arc {way}" if is_open else "slow"]
        way, is_open = ("left", left) if goal_is_left else ("right", right)
        if goal in (2, 3) or not is_open:
            return ["forward"]
        return [f"spin {way}", f"arc {way}"] if goal in (0, 5) else [f"arc {way}"]


class CrossingRule(HandRule):
    """Go, wait or back, whichever a mover will miss by most. While waiting, it turns."""

    def wishes(self, goal, going, staying, backing, side, behind, left, right, *fronts):
        safety = {  # a tie goes to the earliest
            "go": going if all(fronts) else -1,
            "wait": 2 if staying else 0.5,
            "back": 2 * backing if behind else -1,
        }
        choice = max(safety, key=safety.get)
        if choice == "back":
            return ["back"]
        if choice == "go":
            astray = {0: right, 3: left}.get(goal) and staying
            return [both_ways("spin", goal == 3)[0], "forward"] if astray else ["forward"]
        if all(fronts) or not staying:
            return both_ways("spin", not side)
        return both_ways("spin", (fronts[0], left, goal) > (fronts[1], right, 3 - goal))


class CarRule(HandRule):
    """Take the roomiest arc forwards, nearest to the goal; with none, back and fill."""

    def wishes(self, goal, back_left, left, ahead, right, back_right, going_forwards):
        wanted = (-1, -1, 0, 0, 1, 1)[goal]
        rooms = {"left": (left, 1), "forward": (ahead, 0), "right": (right, -1)}

        def merit(name):
            room, turn = rooms[name]
            return room, -abs(turn - wanted), turn * (goal - 2.5)

        forwards = sorted((name for name in rooms if rooms[name][0]), key=merit, reverse=True)
        behind = {"back left": back_left, "back right": back_right}
        backwards = [name for name in both_ways("back", goal < 3) if behind[name]]
        if going_forwards or max(left, ahead, right) == 2:
            return forwards + backwards
        return backwards + forwards
