"""Calling a user's ordinary Python function from inside the compiled loop."""

import ctypes
from collections.abc import Callable
from typing import Any, NamedTuple

from fewstep.core.arrays import Floats
from fewstep.core.jit import call_address, part


class CallbackError(Exception):
    """A callback raised. Compiled code cannot carry the exception, so its ``Link`` holds it."""


@part
class Callback(NamedTuple):
    address: int

    def call(self, shared: Floats) -> None:
        if call_address(self.address, shared) != 0:
            raise CallbackError


class Link:
    """The Python side of one run's callbacks."""

    def __init__(self) -> None:
        self.disturbance: Any = None
        """What the environment reported of chance in its latest step."""
        self.failure: BaseException = CallbackError()
        self._alive: list[Any] = []

    def callback(self, function: Callable[[], None]) -> Callback:
        """Wrap ``function``, which takes and gives its data through the shared array."""

        def guarded(shared: int) -> int:
            try:
                function()
            except BaseException as error:
                self.failure = error
                return 1
            return 0

        pointer = ctypes.CFUNCTYPE(ctypes.c_int64, ctypes.c_void_p)(guarded)
        self._alive.append(pointer)
        return Callback(ctypes.cast(pointer, ctypes.c_void_p).value or 0)
