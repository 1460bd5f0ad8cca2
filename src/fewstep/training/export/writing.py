"""Putting a policy's code and numbers into one file."""

import base64
import hashlib
import inspect
import io
import json
import re
import warnings
from collections.abc import Mapping
from pathlib import Path

import numpy as np

from fewstep.core.errors import SettingError
from fewstep.core.files import FileKind, PathLike, as_path, starts_with, write_text
from fewstep.core.formula import USER_CODE
from fewstep.core.task import Continuous
from fewstep.training.bridge import mask_forms
from fewstep.training.bridge.preprocessing import Stage
from fewstep.training.export import runtime
from fewstep.training.export.contents import contents_of
from fewstep.training.loop.session import Session

_MARK, _VERSION = "# Exported by fewstep, format ", 1
_SIGNED = ", checksum "
_PROBES, _WIDTH = 8, 96
_MODULE = '''\
"""A trained policy that needs only NumPy. Call policy(observation, mask=None).

ABOUT describes the observations that it takes and the actions that it returns.
"""
{code}

_DESCRIPTION = (
{description}
)
_ARRAYS = (
{packed}
)
_POLICY = Policy(_DESCRIPTION, _ARRAYS)
ABOUT = _POLICY.about


def policy(observation: Any, mask: Any = None) -> Any:
    """The greedy action. Without a mask, it respects the masks seen in training."""
    return _POLICY(observation, mask)
'''


def export_policy(
    session: Session, stages: Mapping[str, Stage], path: PathLike, wrapped: bool
) -> None:
    if as_path(path).suffix != ".py":
        raise SettingError(
            f"A policy is exported as a Python module, so {path} must be a .py file."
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
    buffer = io.BytesIO()
    np.savez_compressed(buffer, **arrays)
    description, packed = json.dumps(about), base64.b64encode(buffer.getvalue()).decode()
    _verify(runtime.Policy(description, packed), session)
    sources = (inspect.getsource(module).partition("\n")[2] for module in (runtime, mask_forms))
    code = re.sub(r"(?m)^from fewstep.*\n", "", "\n".join(sources))
    literals = {"description": _literal(description), "packed": _literal(packed)}
    body = _MODULE.format(code=code, **literals)
    kind = FileKind("an export as fewstep wrote it", _is_unedited)
    write_text(path, f"{_MARK}{_VERSION}{_SIGNED}{_checksum(body)}\n{body}", kind)


def _is_unedited(path: Path) -> bool:
    if not starts_with(path, _MARK.encode()):
        return False
    first, _, body = path.read_text(encoding="utf-8").partition("\n")
    if _SIGNED not in first:  # Release 0.1.0 wrote none, so only additions at the end show.
        return body.endswith(_MODULE.rpartition("}")[2])
    return first.endswith(_checksum(body))


def _checksum(body: str) -> str:
    return hashlib.sha256(body.encode()).hexdigest()[:16]


def _check_wrappers(stages: Mapping[str, Stage]) -> None:
    if learned := [name for name, stage in stages.items() if stage.statistics]:
        raise SettingError(
            f"This policy acts through {' and '.join(learned)}, whose statistics changed in "
            "training. An export holds no wrappers, so it would act wrongly on raw readings. "
            "Train without (agents scale their readings themselves), or export with wrapped=True "
            '(--wrapped) and apply the statistics in ABOUT["wrappers"] yourself.'
        )
    if stages:
        warnings.warn(
            f"This policy was trained behind {' and '.join(stages)}, which the export does not "
            "hold. Treat its observations and actions in the same way.",
            stacklevel=4,
        )


def _literal(text: str) -> str:
    """``text`` as lines of string literals, which nothing in it can break out of."""
    return "\n".join(f"    {text[at : at + _WIDTH]!a}" for at in range(0, len(text), _WIDTH))


def _verify(exported: runtime.Policy, session: Session) -> None:
    """Refuse a policy whose formula is not the learner's own, as with a part that a user wrote."""
    space, scores = session.task.observations, np.zeros(session.task.actions)
    if not isinstance(space, Continuous):
        return
    low, high = np.where(space.snug, space.low, -1.0), np.where(space.snug, space.high, 1.0)
    for point in np.random.default_rng(0).uniform(low, high, (_PROBES, space.size)):
        session.trainee.learner.score(tuple(point.tolist()), scores)
        if np.abs(exported.scores(point) - scores).max() > 1e-6 * np.abs(scores).max() + 1e-12:
            raise SettingError(USER_CODE)
