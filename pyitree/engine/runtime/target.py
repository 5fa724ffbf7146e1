"""The processor that the engine is compiled for."""

import os
from contextlib import suppress
from functools import cache
from typing import Any

import llvmlite.binding as llvm

llvm.initialize_native_target()
llvm.initialize_native_asmprinter()


@cache
def describe_target() -> tuple[str, str, str]:
    """Return LLVM's triple, CPU name and features. As in numba, NUMBA_CPU_NAME overrides them."""
    if name := os.environ.get("NUMBA_CPU_NAME"):
        return llvm.get_process_triple(), name, os.environ.get("NUMBA_CPU_FEATURES", "")
    features = ""
    with suppress(RuntimeError):  # LLVM cannot list them on every platform
        features = llvm.get_host_cpu_features().flatten()
    return llvm.get_process_triple(), llvm.get_host_cpu_name(), features


def create_target_machine() -> Any:
    triple, name, features = describe_target()
    target = llvm.Target.from_triple(triple)
    # LLVM's loader needs static relocations on x86.
    relocation = "static" if target.name.startswith("x86") else "default"
    return target.create_target_machine(name, features, opt=3, reloc=relocation, jit=True)
