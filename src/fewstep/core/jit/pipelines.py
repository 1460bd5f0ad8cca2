"""Optimising a nest of parts once, as a whole.

Left alone, Numba optimises each function and makes machine code for it, and then does both again
for every caller that inlines it. That is half of the time to compile a loop, and it vectorises
small loops before their sizes are known.
"""

from collections.abc import Callable, Iterator
from contextlib import contextmanager
from contextvars import ContextVar
from types import SimpleNamespace
from typing import Any

from numba.core.codegen import JITCodeLibrary
from numba.core.compiler import Compiler

from fewstep.core.jit.fusing import fuse_products

_ANNOUNCE: ContextVar[Callable[[], None]] = ContextVar("announce", default=lambda: None)


@contextmanager
def on_compile(announce: Callable[[], None]) -> Iterator[None]:
    """Call ``announce`` whenever a kernel is not in the cache and has to be compiled."""
    token = _ANNOUNCE.set(announce)
    try:
        yield
    finally:
        _ANNOUNCE.reset(token)


class _InlinedLibrary(JITCodeLibrary):  # type: ignore[misc]
    """LLVM code that is only ever linked into a caller."""

    @property
    def codegen(self) -> Any:
        return SimpleNamespace(set_env=lambda name, environment: None)

    def add_ir_module(self, module: Any) -> None:
        fuse_products(module)
        super().add_ir_module(module)

    def _optimize_functions(self, module: Any) -> None:
        module.data_layout = self._codegen._data_layout

    def _optimize_final_module(self) -> None:
        passes, builder = self._codegen._module_pass_manager(opt=0)
        passes.add_sroa_pass()
        passes.add_simplify_cfg_pass()
        passes.run(self._final_module, builder)

    def _finalize_final_module(self) -> None:
        self._finalized = True

    def get_pointer_to_function(self, name: str) -> int:
        return 0


class _KernelLibrary(JITCodeLibrary):  # type: ignore[misc]
    """Also vectorises straight-line code, which is what loops of a fixed size unroll into."""

    def _optimize_final_module(self) -> None:
        for options in ({"opt": 0}, {"slp_vectorize": True}):
            passes, builder = self._codegen._module_pass_manager(**options)
            passes.run(self._final_module, builder)


def pipeline_for(library_class: type, apart: bool = False, returns: Any = None) -> type:
    class Pipeline(Compiler):  # type: ignore[misc]
        def compile_extra(self, function: Any) -> Any:
            if library_class is not _InlinedLibrary:
                _ANNOUNCE.get()()
            library = library_class(self.state.targetctx.codegen(), function.__qualname__)
            library.enable_object_caching()
            library.argument_types = self.state.args
            self.state.library = library
            self.state.return_type = returns or self.state.return_type
            self.state.flags.noalias = apart
            return super().compile_extra(function)

    return Pipeline


INLINED, KERNEL = pipeline_for(_InlinedLibrary), pipeline_for(_KernelLibrary)
KERNEL_OF_SEPARATE_ARRAYS = pipeline_for(_KernelLibrary, apart=True)
