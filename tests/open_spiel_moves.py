"""Compares backgammon's legal moves with OpenSpiel's, as sets of the boards that they leave."""

import random
from array import array
from collections import Counter

import numpy as np
import pyspiel

from robosim.kinds.backgammon import rules


def boards_in(tensors, mover):
    """Read our boards from OpenSpiel's observations, which have four numbers for each point."""
    tensors = np.frombuffer(b"".join(tensors), np.float32).reshape(len(tensors), -1)
    units = tensors[:, :192].reshape(-1, 2, 24, 4)
    mine, theirs = np.moveaxis(
        units[..., :3] @ (1, 2, 3) + units[..., 3] + 3 * (units[..., 3] > 0), 1, 0
    )
    points = (mine - theirs)[:, :: 1 if mover else -1]
    bar, off, _, their_bar, their_off = tensors[:, 192:197].T
    return np.column_stack([-their_bar, points, bar, off, -their_off]).astype(np.int8)


def seen_by(mover, state):
    return array("f", state.observation_tensor(mover)).tobytes()


def after_whole_turn(state, mover):
    """Return a state for each board that a turn can leave. OpenSpiel takes two for a double."""
    children = {seen_by(mover, child): child for child in map(state.child, state.legal_actions())}
    ends = {}
    for seen, child in children.items():
        ends |= after_whole_turn(child, mover) if child.current_player() == mover else {seen: child}
    return ends


def compare(positions):
    """Play OpenSpiel's game, half by the hand rule. Count kinds of position, and differences."""
    game, rng = pyspiel.load_game("backgammon(scoring_type=full_scoring)"), random.Random(0)
    state, counts = game.new_initial_state(), Counter(differing=0)
    while counts["positions"] < positions:
        while state.is_chance_node():
            state.apply_action(rng.choices(*zip(*state.chance_outcomes(), strict=True))[0])
        mover = state.current_player()
        board, dice = (
            boards_in([seen_by(mover, state)], mover),
            state.observation_tensor(mover)[-2:],
        )
        ends, ours = after_whole_turn(state, mover), rules.afterstates_of(board, np.int8([dice]))
        theirs = boards_in(ends, mover)
        counts["positions"] += 1
        counts["differing"] += sorted(map(bytes, ours.positions)) != sorted({*map(bytes, theirs)})
        counts["on the bar"] += int(board[0, rules.BAR] > 0)
        counts["doubles"] += dice[0] == dice[1]
        counts["bearing off"] += int(theirs[:, rules.OFF].max() > board[0, rules.OFF])
        counts["no move"] += int((theirs == board).all())
        values = rules.hand_values(theirs) if rng.random() < 0.5 else None
        state = [*ends.values()][rng.randrange(len(ends)) if values is None else values.argmax()]
        if state.is_terminal():
            counts["games"] += 1
            counts["scored otherwise"] += int(state.returns()[mover] not in ours.rewards)
            state = game.new_initial_state()
    return counts
