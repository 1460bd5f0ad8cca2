"""Checking that a policy can be exported, and writing its file."""

import hashlib
import json
import warnings
from collections.abc import Mapping
from pathlib import Path

import numpy as np

from fewstep.core.errors import SettingError
from fewstep.core.files import FileKind, PathLike, as_path, starts_with, write_text
from fewstep.core.formula import USER_CODE
from fewstep.core.task import Continuous
from fewstep.training.bridge.preprocessing import Stage
from fewstep.training.export import runtime
from fewstep.training.export.c_source import c_source
from fewstep.training.export.contents import contents_of
from fewstep.training.export.python_source import ENDING, python_source
from fewstep.training.loop.session import Session

_COMMENTS = {".py": "#", ".c": "//"}
_MARK, _VERSION = " Exported by fewstep, format ", 1
_SIGNED = ", checksum "
_PROBES = 8


def export_policy(
    session: Session, stages: Mapping[str, Stage], path: PathLike, wrapped: bool
) -> None:
    file = as_path(path)
    if file.suffix not in _COMMENTS:
        raise SettingError(
            f"A policy is exported as Python or as C, so {path} must be a .py file or a .c file."
        )
    session.check_sound()
    stages = {name: stage for name, stage in stages.items() if stage.shapes_the_policy}
    if not wrapped:
        _check_wrappers(stages)
    about, arrays = contents_of(session)
    about["wrappers"] = {
        name: {place: json.loads(text) for place, text in stage.statistics.items()}
        for name, stage in stages.items()
    }
    policy = runtime.Policy(about, {name: np.asarray(it) for name, it in arrays.items()})
    _verify(policy, session)
    body = c_source(policy, file.stem) if file.suffix == ".c" else python_source(about, arrays)
    first = f"{_COMMENTS[file.suffix]}{_MARK}{_VERSION}{_SIGNED}{_checksum(body)}"
    write_text(path, f"{first}\n{body}", FileKind("an export as fewstep wrote it", _is_unedited))


def _is_unedited(path: Path) -> bool:
    if not any(starts_with(path, f"{comment}{_MARK}".encode()) for comment in _COMMENTS.values()):
        return False
    first, _, body = path.read_text(encoding="utf-8").partition("\n")
    if _SIGNED not in first:  # Release 0.1.0 wrote none, so only additions at the end show.
        return body.endswith(ENDING)
    return first.endswith(_checksum(body))


def _checksum(body: str) -> str:
    return hashlib.sha256(body.encode()).hexdigest()[:16]


def _check_wrappers(stages: Mapping[str, Stage]) -> None:
    if learned := [name for name, stage in stages.items() if stage.statistics]:
        raise SettingError(
            f"This policy acts through {' and '.join(learned)}, whose statistics changed in "
            "training. An export holds no wrappers, so it would act wrongly on raw readings. "
            "Train without (agents scale their readings themselves), or export with wrapped=True "
            '(--wrapped) and apply the statistics in a .py export\'s ABOUT["wrappers"] yourself.'
        )
    if stages:
        warnings.warn(
            f"This policy was trained behind {' and '.join(stages)}, which the export does not "
            "hold. Treat its observations and actions in the same way.",
            stacklevel=4,
        )


def _verify(exported: runtime.Policy, session: Session) -> None:
    """Refuse a policy whose formula is not the learner's own, as with a part that a user wrote."""
    space, scores = session.task.observations, np.zeros(session.task.actions)
    if not isinstance(space, Continuous) or exported.about["features"] == "linear":
        return
    low, high = np.where(space.snug, space.low, -1.0), np.where(space.snug, space.high, 1.0)
    for point in np.random.default_rng(0).uniform(low, high, (_PROBES, space.size)):
        session.trainee.learner.score(tuple(point.tolist()), scores)
        if np.abs(exported.scores(point) - scores).max() > 1e-6 * np.abs(scores).max() + 1e-12:
            raise SettingError(USER_CODE)
