"""Reading settings files, and saying plainly what is wrong in them."""

import tomllib
from typing import TYPE_CHECKING, Any

from fewstep.core.errors import DataError, SettingError
from fewstep.core.files import PathLike
from fewstep.tables.text import read_text

if TYPE_CHECKING:
    from pydantic import ValidationError
    from pydantic_core import ErrorDetails

MAX_TOML_BYTES = 10_000_000


def read_toml(path: PathLike) -> dict[str, Any]:
    """Return the settings in a TOML file."""
    text = read_text(path, max_bytes=MAX_TOML_BYTES)
    try:
        return tomllib.loads(text)
    except (ValueError, RecursionError) as error:
        hint = " Write a path with / or in 'single quotes'." if "\\" in text else ""
        raise DataError(f"{path} is not valid TOML: {error}.{hint}") from None


def setting_error(error: "ValidationError", source: object = None) -> SettingError:
    """Turn pydantic's findings into one plain error; ``source`` names the file they are about."""
    findings = " ".join(dict.fromkeys(_sentence(finding) for finding in error.errors()))
    return SettingError(findings if source is None else f"In {source}: {findings}")


def _sentence(finding: "ErrorDetails") -> str:
    parts = (f"[{part + 1}]" if isinstance(part, int) else f".{part}" for part in finding["loc"])
    key = "".join(parts).removeprefix(".")
    match finding["type"]:
        case "missing":
            return f"'{key}' is missing."
        case "extra_forbidden" | "unexpected_keyword_argument":
            return f"'{key}' is not a known setting."
        case "value_error" | "assertion_error":
            message = str(finding["ctx"]["error"]).removesuffix(".")
        case _:
            message = f"{finding['msg']}, not {finding['input']!r:.60}".replace("Input", "it", 1)
    return f"'{key}': {message}." if key else f"{message}."
