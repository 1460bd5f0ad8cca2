"""A run's policy, exported as C, compiled strictly and called through ctypes."""

import ctypes
import shutil
import subprocess

import numpy as np
import pytest

from fewstep.training.bridge.spaces import flatten

STRICT = ["-std=c99", "-pedantic", "-Wall", "-Wextra", "-Wshadow", "-Werror"]


def numbers(space, value):
    return [float(it) for it in flatten(space, value)]


def pointer(values, kind=float):
    return None if values is None else np.array(values, kind).ctypes


class CompiledPolicy:
    def __init__(self, run, folder, file="policy.c", name="policy"):
        if not shutil.which("cc"):
            pytest.skip("there is no C compiler")
        self.source, built = folder / file.replace("/", ""), folder / "policy.so"
        run.export(self.source)
        command = ["cc", *STRICT, "-shared", "-fPIC", self.source, "-o", built, "-lm"]
        result = subprocess.run(command, capture_output=True, text=True)
        assert result.returncode == 0, result.stderr
        self._library, self._name = ctypes.CDLL(str(built)), name
        self._action = np.zeros(len(run.session.task.action_space.shape))
        self._state = np.zeros(1000)

    def _call(self, function, *arguments):
        return self._library[f"{self._name}_{function}"](*arguments)

    def self_test(self):
        return self._call("self_test")

    def act(self, observation, mask=None):
        inputs = pointer(observation), pointer(mask, np.uint8)
        return self._call("act", *inputs, self._action.ctypes), self._action.tolist()

    def reset(self):
        self._call("reset", self._state.ctypes)

    def step(self, observation, applied=None):
        inputs = self._state.ctypes, pointer(observation), pointer(applied), None
        return self._call("step", *inputs, self._action.ctypes), self._action.tolist()

    def correct(self, observation, baseline, applied=None):
        inputs = self._state.ctypes, pointer(observation), pointer(applied), pointer(baseline)
        return self._call("correct", *inputs, self._action.ctypes), self._action.tolist()

    def names(self, count):
        array = (ctypes.c_char_p * count).in_dll(self._library, f"{self._name}_reading_names")
        return [name.decode() for name in array]
