"""Loading compiled code from the cache. Only a miss imports numba."""

import ctypes
import hashlib
import os
import sys
import threading
from collections.abc import Iterator
from contextlib import suppress
from functools import cache, partial
from typing import Annotated, Any, NamedTuple, get_args, get_origin

import llvmlite
import llvmlite.binding as llvm
import numpy as np

from pyitree.engine.runtime import cache as disk_cache
from pyitree.engine.runtime.jit import ENTRY_POINTS, AnyFunction
from pyitree.engine.runtime.target import create_target_machine, describe_target
from pyitree.engine.runtime.types import IntVector, get_field_annotations
lazy from pyitree.engine.runtime.compiler import pipeline

_LOCK = threading.Lock()
_PYTHON_ENTRY = ctypes.PYFUNCTYPE(ctypes.py_object, *[ctypes.py_object] * 4)


@cache
def _describe_platform() -> str:
    """Return everything besides the source that compiled code depends on.

    It calls nothing in numba, so that version matters only through llvmlite's.
    """
    versions = sys.implementation.cache_tag, llvmlite.__version__
    return repr((versions, describe_target(), os.environ.get("NUMBA_BOUNDSCHECK", "")))


@cache
def _print_notice(module: str) -> None:
    component = module.removeprefix("pyitree.engine.")
    hint = "`python -m pyitree.precompile` compiles everything in advance"
    print(f"pyitree: compiling {component} for this machine ({hint})", file=sys.stderr)


class Unit(NamedTuple):
    """A function that is compiled and cached separately: a kernel, or a criterion's entry point."""

    function: AnyFunction
    criterion_class: type | None = None

    @property
    def symbol(self) -> str:
        owner = self.criterion_class or self.function
        name = owner.__name__ + (f".{self.function.__name__}" if self.criterion_class else "")
        fingerprint = disk_cache.hash_sources(owner.__module__) + _describe_platform()
        return f"{name}-{hashlib.sha256(fingerprint.encode()).hexdigest()[:16]}"

    @property
    def filename(self) -> str:
        return self.symbol + disk_cache.SUFFIX

    def compile(self) -> bytes:
        """Return an object file that defines ``symbol``."""
        if self.criterion_class is None:
            return pipeline.compile_kernel(self.function, self.symbol)
        return pipeline.compile_entry_point(self.function, self.criterion_class, self.symbol)

    def read_object(self) -> bytes:
        """Return the object file from the cache, compiling on a miss."""
        content = disk_cache.read_entry(self.filename)
        if content is None:
            _print_notice((self.criterion_class or self.function).__module__)
            content = self.compile()
            with suppress(OSError):  # a full or read-only disk only costs the next run time
                disk_cache.write_entry(disk_cache.get_user_directory(), self.filename, content)
        return content


@cache
def _get_linker() -> Any:
    return llvm.create_mcjit_compiler(llvm.parse_assembly(""), create_target_machine())


@cache
def _link_unit(unit: Unit) -> int:
    linker = _get_linker()
    linker.add_object_file(llvm.ObjectFileRef.from_data(unit.read_object()))
    linker.finalize_object()
    return int(linker.get_function_address(unit.symbol))


def load_unit(unit: Unit) -> int:
    """Return the address of the unit's machine code."""
    with _LOCK:
        return _link_unit(unit)


def _iterate_array_dtypes(owner: Any) -> Iterator[np.dtype[Any]]:
    for annotation in get_field_annotations(owner):
        if get_origin(annotation) is Annotated:
            yield np.dtype(get_args(annotation)[1].dtype)
        elif issubclass(annotation, tuple):
            yield from _iterate_array_dtypes(annotation)


@cache
def load_kernel(function: AnyFunction) -> AnyFunction:
    """Return a function of the tuple of arguments. Other types than annotated raise TypeError."""
    entry = _PYTHON_ENTRY(load_unit(Unit(function)))
    return partial(entry, TypeError, IndexError, tuple(_iterate_array_dtypes(function)))


def list_entry_units(criterion_class: type) -> list[Unit]:
    """Return a unit for each entry point. The root class's defaults are shared by all criteria."""
    root_class = criterion_class.__mro__[-2]
    return [
        Unit(
            method,
            root_class if getattr(criterion_class, method.__name__) is method else criterion_class,
        )
        for method in ENTRY_POINTS
    ]


@cache
def load_entry_points(criterion_class: type) -> IntVector:
    """Return the addresses of a criterion's entry points."""
    return np.array([load_unit(unit) for unit in list_entry_units(criterion_class)], np.int64)
