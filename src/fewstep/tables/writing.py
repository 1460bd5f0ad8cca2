"""Writing CSV that a spreadsheet opens without running any of it."""

import re

import numpy as np
import pandas as pd

_FORMULA = re.compile(r"[\t\n]|\s*[-=+@\uff0d\uff1d\uff0b\uff20]")
_NUMBER = re.compile(r"[-+]?(\d+\.?\d*|\.\d+)([eE][-+]?\d+)?")


def csv_text(frame: pd.DataFrame) -> str:
    """Return ``frame`` as CSV, without its index and with floats in full.

    Text that a spreadsheet would take as a formula gets a leading apostrophe.

    >>> print(csv_text(pd.DataFrame({"name": ["=1+1", "-2"], "@x": [-1.5, 0.1]})), end="")
    name,'@x
    '=1+1,-1.5
    -2,0.1
    """
    safe = frame.copy(deep=False)
    for position, dtype in enumerate(frame.dtypes):
        if dtype == np.float64:
            # Spelling a float is slow, and a table over a grid repeats most of its own.
            bits, codes = np.unique(
                frame.iloc[:, position].to_numpy().view(int), return_inverse=True
            )
            words = ["" if it != it else repr(it) for it in bits.view(float).tolist()]
            safe.isetitem(position, np.array(words, object)[codes])
        elif dtype.kind not in "biufmM":
            cells = frame.iloc[:, position].astype(object)
            safe.isetitem(position, cells.map(_as_text, na_action="ignore").array)
    return safe.to_csv(
        index=False, header=[_as_text(name) for name in frame.columns], lineterminator="\n"
    )


def _as_text(cell: object) -> str:
    # A bare carriage return is not always quoted, and would start a new row.
    text = str(cell).replace("\r\n", "\n").replace("\r", "\n")
    return f"'{text}" if _FORMULA.match(text) and not _NUMBER.fullmatch(text) else text
