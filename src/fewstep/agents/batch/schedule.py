"""When to refit."""

_EARLY = (50, 100, 200, 300, 500, 700, 1000, 1500, 2000, 2500, 3000, 4000, 5000, 6500, 8000)
_MIDDLE = (10_000, 12_500, 15_000, 20_000, 25_000)
_INTERVAL = 10_000


def next_refit(t: int) -> int:
    """The first refit after step ``t``.

    They fall on round numbers, so that a round budget ends with a policy that has seen all of it,
    and past 1,500 steps any other has seen three quarters. They thin out to a fixed interval, so
    that time grows linearly in steps.

    >>> [next_refit(t) for t in (0, 50, 4_999, 10_000, 123_456)]
    [50, 100, 5000, 12500, 130000]
    """
    return next((step for step in _EARLY + _MIDDLE if step > t), (t // _INTERVAL + 1) * _INTERVAL)
