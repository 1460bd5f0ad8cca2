import os
import signal
import subprocess
import sys
from typing import NamedTuple

import numba
import numpy as np
import pytest

import fewstep as fs
from fewstep.core.jit import Fixed, kernel, kernels, on_compile, part
from fewstep.core.jit.kernels import _read_module
from fewstep.core.vectors import Dense, add, dot


@kernel
def call(thing, x):
    return thing.apply(x)


def same(x):
    return x


def scaler(factor):
    @part
    class Scaler(NamedTuple):
        def apply(self, x):
            return factor * x

    return Scaler()


def test_parts_with_one_name_and_no_fields_are_told_apart():
    assert (call(scaler(2.0), 1.0), call(scaler(3.0), 1.0)) == (2.0, 3.0)


@part
class Reader(NamedTuple):
    values: np.ndarray

    def apply(self, index):
        return (2 * self.values)[index]


def test_a_users_part_may_allocate_and_has_its_bounds_checked():
    assert call(Reader(np.arange(3.0)), 2) == 4.0
    with pytest.raises(IndexError):
        call(Reader(np.arange(3.0)), 3)


def test_a_part_that_cannot_compile_is_a_plain_error():
    with pytest.raises(fs.SettingError, match="cannot compile one of your parts"):
        call(Reader(np.arange(3.0)), "text")


def test_our_own_code_is_compiled_without_reference_counts_and_with_fixed_sizes():
    @kernel
    def total(x):
        return dot(x, x.amounts)

    assert [total(Dense(np.ones(5), Fixed(size))) for size in (3, 4)] == [3.0, 4.0]
    assert total(Dense(np.ones(5), 5)) == 5.0
    assert dot.dispatcher.signatures
    for signature in dot.dispatcher.signatures:
        assert "call void @NRT_incref" not in dot.dispatcher.inspect_llvm(signature)


@pytest.mark.parametrize("size", [1, 7, 16])
def test_short_vectors_touch_exactly_their_own_entries(size):
    @kernel
    def step(x, weights):
        add(weights, 2, x)
        return dot(x, weights)

    x, weights = np.arange(1.0, 21), np.ones(20)
    assert step(Dense(x, Fixed(size)), weights) == x[:size] @ (1 + 2 * x[:size])
    assert weights.tolist() == [*(1 + 2 * x[:size]), *[1] * (20 - size)]


def test_the_cache_is_keyed_on_what_a_kernel_imports():
    import fewstep.training.loop.compiled  # noqa: F401

    assert {"fewstep.core.rng", "fewstep.training.loop.trainee"} <= _read_module(
        "fewstep.training.loop.compiled"
    )[1]


def test_a_second_process_starts_from_the_cache(tmp_path):
    program = (
        "from fewstep.core.jit import on_compile; from fewstep import critics\n"
        "with on_compile(lambda: print('compiling')):\n"
        "    print(critics.estimate(critics.TD(1.0), [[1.0]], [3.0], [[0.0]], gamma=0.5))\n"
        "import sys; print('numba.np.linalg' in sys.modules)"
    )
    env = os.environ | {"NUMBA_CACHE_DIR": str(tmp_path)}
    outputs = [
        subprocess.check_output([sys.executable, "-c", program], env=env, text=True)
        for _ in range(2)
    ]
    assert outputs == ["compiling\n[3.]\nTrue\n", "[3.]\nFalse\n"]


def _zeroed_in_the_middle(content):
    return (
        content[: len(content) // 3].ljust(len(content) // 2, b"\0") + content[len(content) // 2 :]
    )


@pytest.mark.parametrize("ending", ["nbi", "nbc"])
@pytest.mark.parametrize("damage", [lambda c: b"", lambda c: c[:-40], _zeroed_in_the_middle])
def test_a_damaged_cache_file_is_compiled_again(tmp_path, monkeypatch, ending, damage):
    def compiles():
        noted = []
        with on_compile(lambda: noted.append(1)):
            assert kernel(same)(3) == 3
        return len(noted)

    monkeypatch.setattr(numba.config, "CACHE_DIR", str(tmp_path))
    monkeypatch.setattr(kernels, "is_ours", lambda thing: True)
    assert compiles() == 1
    (file,) = tmp_path.rglob(f"*.{ending}")
    file.write_bytes(damage(file.read_bytes()))
    assert [compiles(), compiles()] == [1, 0]


def test_ctrl_c_waits_until_the_compiler_is_at_rest():
    fresh, compilations = kernel(same), []

    def pressed():
        compilations.append(1)
        signal.raise_signal(signal.SIGINT)

    with on_compile(pressed):
        with pytest.raises(KeyboardInterrupt):
            fresh(1)
        assert (fresh(2), compilations) == (2, [1])
