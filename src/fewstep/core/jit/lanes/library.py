"""Compiling a kernel for one lane, and putting its widened form in its place."""

from collections.abc import Callable, Iterator, Sequence
from typing import Any

from llvmlite import binding, ir
from numba.core import cgutils, types
from numba.core.codegen import JITCodeLibrary
from numba.core.llvm_bindings import create_pass_builder
from numba.extending import lower_builtin, type_callable
from numba.np.numpy_support import as_dtype

from fewstep.core.jit.kernels import Kernel
from fewstep.core.jit.lanes.listing import UnfitError, read
from fewstep.core.jit.lanes.widening import widened
from fewstep.core.jit.pipelines import pipeline_for

# The kernel with all its errors made one, and kept from turning loops into calls on raw bytes.
_ONE_LANE = """
declare i32 @"{name}"(ptr, ptr, {arguments})
declare void @give_up() noreturn
define void @one_lane({arguments}) "no-builtin-memset" "no-builtin-memcpy" "no-builtin-memmove" {{
    %scratch = alloca [2 x ptr]
    %status = call i32 @"{name}"(ptr %scratch, ptr %scratch, {arguments}) alwaysinline
    switch i32 %status, label %fails [i32 0, label %ends]
fails:
    call void @give_up()
    unreachable
ends:
    ret void
}}"""


def lane_kernel[**P](function: Callable[P, bool]) -> Kernel[P, bool]:
    """A kernel that is written for one run, and makes several at once."""
    return Kernel(function, pipeline=pipeline_for(LaneLibrary, returns=types.boolean))


def reconverge() -> None:
    """Every lane passes here together. End the body of a lane kernel's main loop with it.

    LLVM might otherwise copy the loop's end into each branch, and lanes would never meet again.
    """


def _reconverge(context: Any, builder: Any, signature: Any, args: Any) -> Any:
    kind = ir.FunctionType(ir.VoidType(), [])
    function = cgutils.get_or_insert_function(builder.module, kind, "reconverge")
    for attribute in ("noduplicate", "convergent", "inaccessiblememonly", "nounwind"):
        function.attributes.add(attribute)
    builder.call(function, [])
    return context.get_dummy_value()


type_callable(reconverge)(lambda context: lambda: types.none)
lower_builtin(reconverge)(_reconverge)


class LaneLibrary(JITCodeLibrary):  # type: ignore[misc]
    """Numba's wrapper for Python stays as it is, and calls the widened kernel."""

    argument_types: Sequence[Any]

    def _optimize_final_module(self) -> None:
        module = self._final_module
        kernel = next(function for function in module.functions if not function.is_declaration)
        kinds = [str(argument.type) for argument in kernel.arguments][2:]
        # An array is three pointers, of which the last is to its data, and some numbers.
        data = [f"%given.{k}" for k, kind in enumerate(kinds) if kind == "ptr"][2::3]
        arguments = ", ".join(
            f"{kind}{' noalias' * (kind == 'ptr')} %given.{k}" for k, kind in enumerate(kinds)
        )
        header = f'define i32 @"{kernel.name}"(ptr %answer, ptr %error, {arguments}) noinline'
        sizes = dict(zip(data, _entry_sizes(self.argument_types), strict=True))
        lanes = self.argument_types[0].literal_value
        try:
            listing = read(self._one_lane(kernel.name, arguments), sizes)
            wide = self._parsed(widened(listing, header, lanes))
        except UnfitError, RuntimeError:  # The latter is LLVM's refusal.
            # This is cached like any kernel, so it is found out only once.
            wide = self._parsed(header + "{ store i8 0, ptr %answer\n ret i32 0 }")
        kernel.linkage = "linkonce_odr"  # So the new definition wins.
        module.link_in(wide)
        passes, builder = self._codegen._module_pass_manager(opt=0)
        passes.add_global_dead_code_eliminate_pass()
        passes.add_sroa_pass()
        passes.add_instruction_combine_pass()
        passes.add_simplify_cfg_pass()
        passes.run(module, builder)

    def _one_lane(self, name: str, arguments: str) -> str:
        module = self._final_module.clone()
        module.link_in(self._parsed(_ONE_LANE.format(name=name, arguments=arguments)))
        for function in module.functions:
            if not function.is_declaration and function.name != "one_lane":
                function.linkage = "internal"
        passes, builder = self._codegen._module_pass_manager(opt=0)
        passes.run(module, builder)
        # More than this, or tuning for the processor, only unrolls the code out of its caches.
        machine = binding.Target.from_triple(module.triple).create_target_machine()
        builder = create_pass_builder(machine, opt=1)
        passes = builder.getModulePassManager()
        passes.add_lower_switch_pass()
        passes.add_loop_simplify_pass()
        passes.add_lcssa_pass()
        passes.add_instruction_namer_pass()
        passes.run(module, builder)
        return str(module.get_function("one_lane"))

    def _parsed(self, text: str) -> Any:
        module = binding.parse_assembly(text)
        module.triple, module.data_layout = self._final_module.triple, self._codegen._data_layout
        module.verify()
        return module


def _entry_sizes(kinds: Sequence[Any]) -> Iterator[int]:
    """The bytes in one entry of each array."""
    for kind in kinds:
        if isinstance(kind, types.BaseTuple):
            yield from _entry_sizes(kind)
        elif isinstance(kind, types.Array):
            yield as_dtype(kind.dtype).itemsize
