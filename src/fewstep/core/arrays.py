"""Names for the array and observation types used throughout."""

from typing import Any

import numpy as np
from numpy.typing import NDArray

from fewstep.core.errors import DataError

type Floats = NDArray[np.float64]
type Reals = NDArray[Any]
"""Floats of either width."""
type Ints = NDArray[np.int64]
type Places = NDArray[np.uint32]
"""Indices. Unsigned, so that compiled code skips the test for a negative one."""
type Flags = NDArray[np.bool_]

type Array = Any
"""NumPy's or JAX's, for code that runs on both."""
type State = Any
"""An observation in compiled code: an ``int`` if it is discrete, or else a tuple of floats."""
type Action = Any
"""An action in compiled code: an ``int`` index, or a tuple of floats if any part is continuous."""


def aligned_zeros(size: int) -> Floats:
    """Zeros that start a cache line. NumPy's do not, which splits every other vector store."""
    spare = np.zeros(size + 7)
    return spare[-spare.ctypes.data % 64 // 8 :][:size]


def check_saved(sound: object, what: str) -> None:
    """Compiled code trusts its indices, so a part's ``check`` vets any that came from a file."""
    if not sound:
        raise DataError(f"its {what} is not sound")
