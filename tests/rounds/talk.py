"""The hosts of Buaklee, Tracy, Vernon and Wright's talk (ICS 2002)."""

import math

TALK = (9, 9, 10, 13, 15, 20, 20, 20)
"""Each one's time for a task."""


def best_time(tasks, times):
    """Of all the ways to deal out equal tasks, by trying every count on each host in turn."""
    best = [0] + [math.inf] * tasks
    for time in times:
        best = [min(max(k * time, best[n - k]) for k in range(n + 1)) for n in range(tasks + 1)]
    return best[tasks]
