"""Whether a running pipeline should go to a better placement, which costs it what is unsaved."""

LEAST_GAIN = 1.25
LEAST_HORIZON_SECONDS = 60
START_SECONDS = 5
SETTLING_SECONDS = 10
LONGEST_SETTLING_SECONDS = 3600


def has_settled(run_seconds: float, moves: int) -> bool:
    """A run must be measured first, and for twice as long after each of the ``moves`` by choice.

    So a pipeline whose hosts' load swings, or whose model is wrong, moves ever more rarely.
    """
    return run_seconds >= min(SETTLING_SECONDS * 2 ** min(moves, 20), LONGEST_SETTLING_SECONDS)


def is_worth_moving(
    gain: float, unsaved_seconds: float, age_seconds: float, start_seconds: float = START_SECONDS
) -> bool:
    """``gain`` is the new throughput over the present one.

    A pipeline is expected to go on for as long as it has run. The time that the move saves on that
    must pay for a start, and for doing the unsaved work again.
    """
    if not gain >= LEAST_GAIN:  # Nor if it is NaN, as when both are infinite.
        return False
    horizon = max(age_seconds, LEAST_HORIZON_SECONDS)
    return unsaved_seconds / gain + start_seconds < horizon * (1 - 1 / gain)
