"""Teach Numba to call plain functions, and the methods of NamedTuples, at no cost."""

import functools
from collections.abc import Callable, Iterator, Mapping, Sequence
from typing import Any, NamedTuple, overload

import numba
from numba.core import types
from numba.core.typing.templates import AbstractTemplate, AttributeTemplate, infer_getattr
from numba.extending import models, register_model, typeof_impl

from fewstep.core.jit.fusing import FUSED
from fewstep.core.jit.pipelines import INLINED, KERNEL


class Storage(NamedTuple):
    saved: Mapping[str, str]
    grows: Sequence[str]


PARTS: dict[type, Storage] = {}
_SMALL = 16


def is_ours(thing: Any) -> bool:
    """Whether a class or function was defined in this package."""
    return str(thing.__module__).partition(".")[0] == "fewstep"


def safety_options(function: Callable[..., Any]) -> dict[str, Any]:
    """Reference counting costs up to 5x in a loop of parts, so our own code goes without it."""
    ours = is_ours(function)
    return {"_nrt": not ours, "boundscheck": not ours, "error_model": "numpy"}


@overload
def jitable[F: Callable[..., Any]](function: F, /) -> F: ...
@overload
def jitable[F: Callable[..., Any]](
    *, fuse: bool = ..., reorder: bool = ...
) -> Callable[[F], F]: ...
def jitable(function: Any = None, /, *, fuse: bool = False, reorder: bool = False) -> Any:
    """Let compiled code call ``function``.

    ``fuse=True`` makes each ``a * b + c`` one operation. ``reorder=True`` also lets the compiler
    regroup sums as it likes, which vectorises a reduction but rules out lanes. Both change only
    the rounding.
    """
    if function is None:
        return functools.partial(jitable, fuse=fuse, reorder=reorder)
    if not numba.config.DISABLE_JIT:
        function.dispatcher = numba.njit(
            forceinline=True,
            fastmath={"reassoc", "contract", "nsz"} if reorder else {*FUSED} if fuse else False,
            no_cpython_wrapper=True,
            no_cfunc_wrapper=True,
            pipeline_class=INLINED if is_ours(function) else KERNEL,
            **safety_options(function),
        )(function)
        function._numba_type_ = types.Dispatcher(function.dispatcher)
    return function


@overload
def part[P: type](cls: P, /) -> P: ...
@overload
def part[P: type](
    *, saved: Sequence[str] = (), saved_as: Mapping[str, str] = {}, grows: Sequence[str] = ()
) -> Callable[[P], P]: ...
def part(cls: Any = None, /, **storage: Any) -> Any:
    """Let compiled code call the methods of a NamedTuple, and build it from its fields.

    A run's file holds the arrays and inner parts that are ``saved``. Those names are its format:
    a field that is called something else is ``saved_as`` its name there, and an inner part saved
    as "" adds no prefix. An array that ``grows`` may come back with another length. A part of
    your own is saved whole.
    """
    if cls is None:
        return functools.partial(part, **storage)
    if not (issubclass(cls, tuple) and hasattr(cls, "_fields")):
        raise TypeError(f"@part needs a NamedTuple, and {cls.__name__} is not one.")
    saved = storage.get("saved", () if is_ours(cls) else cls._fields)
    names = {field: field for field in saved} | dict(storage.get("saved_as", {}))
    PARTS.setdefault(cls, Storage(names, storage.get("grows", ())))
    typeof_impl.register(cls)(
        lambda value, context: _PartType([typeof_impl(field, context) for field in value], cls)
    )
    return cls


class _PartType(types.NamedTuple):  # type: ignore[misc]
    def __bool__(self) -> bool:
        # Numba takes a type of length zero for no type, which breaks parts without fields.
        return True


register_model(_PartType)(models.TupleModel)


def _method_of(part_type: Any, name: str) -> Any:
    """The dispatcher of a part's method, made when compiled code first asks for it."""
    method = vars(part_type.instance_class).get(name)
    if part_type.instance_class not in PARTS or not callable(method):
        return None
    return (method if hasattr(method, "dispatcher") else jitable(method)).dispatcher


@infer_getattr
class _Methods(AttributeTemplate):  # type: ignore[misc]
    key = types.BaseNamedTuple

    def generic_resolve(self, part_type: Any, name: str) -> Any:
        dispatcher = _method_of(part_type, name)
        if dispatcher is None:
            return None

        class Call(AbstractTemplate):  # type: ignore[misc]
            key = dispatcher.py_func

            def generic(self, args: Any, keywords: Any) -> Any:
                function = types.Dispatcher(dispatcher)
                return function.get_call_type(
                    self.context, (part_type, *args), keywords
                ).as_method()

        return _BoundMethod(Call, part_type)


class _BoundMethod(types.BoundFunction):  # type: ignore[misc]
    def get_impl_key(self, signature: Any) -> Any:
        return self.typing_key.dispatcher.get_overload(signature.as_function().args)


register_model(_BoundMethod)(lambda manager, method: manager[method.this])


class Uncompiled:
    """The base of an ordinary object within a part. A kernel that is given one runs as Python."""

    def arrays(self, name: str) -> Iterator[tuple[str, Any]]:
        """What a saved run must hold of it, under names that begin with ``name``."""
        raise NotImplementedError

    def restore(self, name: str, saved: Mapping[str, Any]) -> None:
        raise NotImplementedError


class Fixed(int):
    """A size that the compiler sees as a constant, so that loops over it unroll."""


def fixed_if_small(size: int) -> int:
    """Each fixed size is compiled anew, which pays only for loops short enough to unroll."""
    return Fixed(size) if size <= _SMALL else int(size)


class _FixedType(types.IntegerLiteral):  # type: ignore[misc]
    def __unliteral__(self) -> Any:
        return self  # Stay a constant when passed on or put into another part.

    def __str__(self) -> str:
        return "int64"  # Numba finds a type's dtype by this name.

    def unify(self, context: Any, other: Any) -> Any:
        return context.unify_pairs(types.int64, getattr(other, "literal_type", other))


register_model(_FixedType)(models.IntegerModel)
typeof_impl.register(Fixed)(lambda value, context: _FixedType(int(value)))
