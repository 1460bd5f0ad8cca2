"""A policy as a Python module: the code of ``runtime``, and its numbers as data."""

import base64
import inspect
import io
import json
import re
from typing import Any

import numpy as np

from fewstep.core import guard, guarded, history
from fewstep.training.bridge import mask_forms
from fewstep.training.export import runtime

_WIDTH = 96
_MODULE = '''\
"""A trained policy that needs only NumPy. Call policy(observation, mask=None), or controller().

ABOUT describes the observations that it takes and the actions that it returns.
"""
import json
{code}

_DESCRIPTION = (
{description}
)
_ARRAYS = (
{packed}
)
_POLICY = Policy(json.loads(_DESCRIPTION), unpacked(_ARRAYS))
ABOUT = _POLICY.about
controller = _POLICY.controller


def policy(observation: Any, mask: Any = None) -> Any:
    """The greedy action. Without a mask, it respects the masks seen in training."""
    return _POLICY(observation, mask)
'''
ENDING = _MODULE[_MODULE.index("def policy") :]


def python_source(about: dict[str, Any], arrays: dict[str, Any]) -> str:
    buffer = io.BytesIO()
    np.savez_compressed(buffer, **arrays)
    modules = history, guard, guarded, runtime, mask_forms
    sources = (inspect.getsource(module).partition("\n")[2] for module in modules)
    return _MODULE.format(
        code=re.sub(r"(?m)^from fewstep.*\n", "", "\n".join(sources)),
        description=_literal(json.dumps(about)),
        packed=_literal(base64.b64encode(buffer.getvalue()).decode()),
    )


def _literal(text: str) -> str:
    """``text`` as lines of string literals, which nothing in it can break out of."""
    return "\n".join(f"    {text[at : at + _WIDTH]!a}" for at in range(0, len(text), _WIDTH))
