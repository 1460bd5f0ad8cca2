"""Reading settings files."""

import tomllib
from typing import Any

from fewstep.core.errors import DataError
from fewstep.core.files import PathLike
from fewstep.tables.text import read_text

MAX_TOML_BYTES = 10_000_000


def read_toml(path: PathLike) -> dict[str, Any]:
    """Return the settings in a TOML file."""
    text = read_text(path, max_bytes=MAX_TOML_BYTES)
    try:
        return tomllib.loads(text)
    except (ValueError, RecursionError) as error:
        hint = " Write a path with / or in 'single quotes'." if "\\" in text else ""
        raise DataError(f"{path} is not valid TOML: {error}.{hint}") from None
