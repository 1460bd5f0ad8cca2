"""The numbers that loggers and agencies write in place of a missing value.

Each could also be a true value. Whether it is depends on the rest of its column, which only the
reader of a log or of a record can judge.
"""

from collections.abc import Sequence

import numpy as np

from fewstep.core.arrays import Flags, Reals

SMALL_CODES = (9.99, 99, 99.9, 99.99)
LARGE_CODES = (
    *(digit * (10**length // 9) for digit in (7, 8, 9) for length in range(3, 11)),
    *(999.25, 999.9, 999.99, 9998, 9999.9, 9999.99, 99_999.9),
    *(2**bits - less for bits in (15, 16, 31, 32) for less in (0, 1)),
    *(3276.7, 3276.8, 6553.5),  # The limits of 16 bits, in tenths.
)


def is_among(values: Reals, codes: Sequence[float]) -> Flags:
    """Compare in single precision, which is how binary formats hold -999.9."""
    with np.errstate(over="ignore"):
        return np.isin(values.astype("f4"), np.array(codes, "f4"))
