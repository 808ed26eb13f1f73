"""A priority queue of the numbers 0 to n − 1, held as a tournament in an array of 2n floats.

Entry n + i is number i's priority, or 0 if it is not queued. Each entry k below n is the larger
of entries 2k and 2k + 1, so entry 1 is the highest priority of all.
"""

from robosim.arrays import Floats
from robosim.learning.table import compiled


@compiled
def is_empty(queue: Floats) -> bool:
    return queue[1] == 0


@compiled
def push(queue: Floats, number: int, priority: float) -> None:
    """Queue a number, or raise its priority if it is queued with a lower one."""
    node = len(queue) // 2 + number
    while node and queue[node] < priority:
        queue[node] = priority
        node //= 2


@compiled
def pop(queue: Floats) -> int:
    """Remove and return the most urgent number. The queue must not be empty."""
    node, leaves = 1, len(queue) // 2
    while node < leaves:
        node = 2 * node + (queue[2 * node + 1] > queue[2 * node])
    number, queue[node] = node - leaves, 0.0
    while node > 1:
        node //= 2
        queue[node] = max(queue[2 * node], queue[2 * node + 1])
    return number
