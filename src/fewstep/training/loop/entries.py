"""Keeping entry points into compiled code out of a copy or a pickle."""

from typing import Any, ClassVar


class HoldsEntries:
    """An entry point belongs to its process, so a copy looks the ``_entries`` up again."""

    _entries: ClassVar[tuple[str, ...]]

    def __getstate__(self) -> dict[str, Any]:
        return vars(self) | dict.fromkeys(self._entries)
