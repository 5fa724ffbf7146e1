"""Decorators that mark engine code for numba. Importing this module does not import numba."""

from collections.abc import Callable
from functools import wraps
from typing import Any, cast

lazy from pyitree.engine.runtime import loader

type AnyFunction = Callable[..., Any]

KERNELS: list[AnyFunction] = []
ENTRY_POINTS: list[AnyFunction] = []
# Functions that numba does not know yet, with the name of the decorator that marked each.
UNREGISTERED: list[tuple[AnyFunction, str]] = []


def kernel[F: AnyFunction](function: F) -> F:
    """Mark a function that Python calls. Its annotations are its only compiled signature."""
    KERNELS.append(function)
    return cast(F, wraps(function)(lambda *arguments: loader.load_kernel(function)(arguments)))


def jitable[F: AnyFunction](function: F) -> F:
    """Mark a function that only compiled code calls."""
    UNREGISTERED.append((function, "jitable"))
    return function


def inline_llvm[F: AnyFunction](function: F) -> F:
    """Like ``jitable``, and force LLVM to inline it."""
    UNREGISTERED.append((function, "inline_llvm"))
    return function


def inline_ir[F: AnyFunction](function: F) -> F:
    """Inline a private function in numba's IR, which it needs in order to return an array view."""
    UNREGISTERED.append((function, "inline_ir"))
    return function


def indirect[R](method: Callable[..., R]) -> Callable[..., R]:
    """Make a criterion method an entry point, which kernels call through a function pointer.

    The result takes a ``CriterionHandle`` first. The annotations of ``method`` are the signature
    of every override.
    """
    ENTRY_POINTS.append(method)
    UNREGISTERED.append((method, "indirect"))
    return method


def invoke_callback(address: int, *arguments: Any) -> int:
    """In compiled code, call the C function at ``address``, such as a ``ctypes`` callback.

    An array is passed as its data pointer and an integer as int64. The result is an int64.
    """
    raise NotImplementedError("invoke_callback is available only in compiled code.")
