"""When to refit."""

FIRST_REFIT = 50
_EARLY = (FIRST_REFIT, 100, 200, 300, 500, 700, 1000, 1500, 2000, 3000, 4000, 5000, 7000, 10_000)
_LATE = 10_000


def next_milestone(t: int) -> int:
    """The first refit after step ``t``.

    They thin out to a fixed interval, so that time grows linearly in steps. They fall on round
    numbers, so that a round budget ends with a policy that has seen all of it.

    >>> [next_milestone(t) for t in (0, 50, 4_999, 10_000, 123_456)]
    [50, 100, 5000, 15000, 130000]
    """
    interval = _LATE // 2 if t < 2 * _LATE else _LATE
    return next((step for step in _EARLY if step > t), (t // interval + 1) * interval)
