"""How a part says what it computes, so that a policy can be exported without it."""

from typing import Any, Protocol, runtime_checkable

from fewstep.core.errors import SettingError

type Formula = dict[str, Any]
"""The name of a feature map under ``features``, and the arrays that the exported code reads."""

USER_CODE = (
    "With continuous observations, only the built-in agents and feature maps can be exported: a "
    "part that you wrote is code."
)


@runtime_checkable
class Exportable(Protocol):
    def formula(self) -> Formula: ...


def formula_of(part: object) -> Formula:
    if not isinstance(part, Exportable):
        raise SettingError(USER_CODE)
    return part.formula()
