"""Compiling a function to an object file. All of numba's private options are in this module."""

import gc
import inspect
from collections.abc import Iterator
from contextlib import contextmanager
from functools import cache, partial
from typing import Any

import llvmlite.binding as llvm
import numba
from numba import types
from numba.core.codegen import JITCodeLibrary
from numba.core.compiler import Compiler, CompileResult
from numba.core.compiler_lock import global_compiler_lock
from numba.core.typing.templates import (
    AbstractTemplate,
    AttributeTemplate,
    infer_getattr,
    infer_global,
)
from numba.extending import lower_builtin, lower_getattr_generic, overload_method, register_jitable

from pyitree.engine.runtime.compiler.calls import (
    define_entry_point,
    emit_callback,
    emit_entry_call,
    load_field,
)
from pyitree.engine.runtime.compiler.python_entry import define_python_entry
from pyitree.engine.runtime.compiler.signatures import (
    CriterionType,
    StructPointer,
    get_entry_signature,
    get_kernel_signature,
)
from pyitree.engine.runtime.jit import ENTRY_POINTS, UNREGISTERED, AnyFunction, invoke_callback
from pyitree.engine.runtime.target import create_target_machine
from pyitree.engine.runtime.types import CriterionHandle

# LLVM would inline each function that has one caller, and take a third longer to optimize it there.
_OUT_OF_LINE: set[AnyFunction] = set()
# They handle closures, array expressions and literals, and engine code has none of those.
_UNUSED_PASSES = {
    "inline_closure_likes",
    "nopython_rewrites",
    "inline_overloads",
    "dead_branch_prune",
}


class _LinkOnlyLibrary(JITCodeLibrary):
    """Holds one function's unoptimized IR, and refers to the libraries that it calls."""

    def _optimize_functions(self, module: Any) -> None:
        module.data_layout = self._codegen._data_layout

    def finalize(self) -> None:
        self._finalized = True


class _LinkOnlyCompiler(Compiler):
    """By default numba optimizes and emits a function again at each level of the call graph."""

    def define_pipelines(self) -> list[Any]:
        (manager,) = super().define_pipelines()
        manager.passes = [step for step in manager.passes if step[0].name() not in _UNUSED_PASSES]
        manager.finalize()
        return [manager]

    def compile_extra(self, function: AnyFunction) -> CompileResult:
        self.state.library = _LinkOnlyLibrary(self.state.targetctx.codegen(), function.__qualname__)
        self.state.flags.no_compile = True
        result = super().compile_extra(function)
        # With numba's forceinline flag, which callees inherit, most would be compiled twice.
        attribute = "noinline" if function in _OUT_OF_LINE else "alwaysinline"
        result.library.get_function(result.fndesc.mangled_name).add_function_attribute(attribute)
        key = object().__sizeof__  # numba identifies an overload by a unique builtin function
        result.target_context.insert_user_function(key, result.fndesc, [result.library])
        return result._replace(entry_point=key)


# Kernels never allocate, so they need no reference counts. There is no fastmath: a reordered sum
# can flip a tie between splits.
_OPTIONS = {
    "error_model": "numpy",
    "_nrt": False,
    "no_cfunc_wrapper": True,
    "no_cpython_wrapper": True,
    "pipeline_class": _LinkOnlyCompiler,
}


def _register_intrinsic(
    function: AnyFunction, get_signature: AnyFunction, emit: AnyFunction
) -> None:
    class Template(AbstractTemplate):
        def generic(self, arguments: Any, keywords: Any) -> Any:
            return get_signature(*arguments)

    Template.key = function  # in the class body, an abstract method would make Template abstract
    infer_global(function, types.Function(Template))
    lower_builtin(function, types.VarArg(types.Any))(emit)


_register_intrinsic(invoke_callback, types.int64, emit_callback)


@infer_getattr
class _FieldTemplate(AttributeTemplate):
    key = StructPointer

    def generic_resolve(self, pointer_type: StructPointer, name: str) -> Any:
        return pointer_type.field_types.get(name)


lower_getattr_generic(StructPointer)(load_field)


def _register_indirect_call(method: AnyFunction) -> None:
    """Compile ``method(handle, ...)`` to a call of the address that the handle holds for it."""
    signature = get_entry_signature(method, StructPointer(CriterionHandle))
    emit = partial(emit_entry_call, ENTRY_POINTS.index(method))
    _register_intrinsic(method, lambda *_: signature, emit)


@cache
def _register_method(name: str, parameter_count: int) -> None:
    """Compile ``self.name(...)`` to the method of the class that ``self`` is compiled for."""

    def resolve_method(criterion: Any, *arguments: Any) -> Any:
        return getattr(criterion.criterion_class, name)

    # numba would pass variadic arguments as one tuple.
    kind = inspect.Parameter.POSITIONAL_OR_KEYWORD
    parameters = [inspect.Parameter(f"argument{i}", kind) for i in range(parameter_count)]
    resolve_method.__signature__ = inspect.Signature(parameters)  # type: ignore[attr-defined]
    overload_method(CriterionType, name, strict=False, jit_options=_OPTIONS)(resolve_method)


def _register_pending() -> None:
    while UNREGISTERED:
        function, marker = UNREGISTERED.pop()
        if marker == "indirect":
            _register_indirect_call(function)
        elif marker == "inline_ir":  # numba inlines only a dispatcher that it finds under the name
            inlined = numba.njit(inline="always", **_OPTIONS)(function)
            function.__globals__[function.__name__] = inlined
        else:
            register_jitable(**_OPTIONS)(function)
            if marker == "jitable":
                _OUT_OF_LINE.add(function)


@contextmanager
def _lock_compiler() -> Iterator[None]:
    """Also override NUMBA_DISABLE_JIT, since engine code cannot run interpreted."""
    with global_compiler_lock:
        is_disabled, numba.config.DISABLE_JIT = numba.config.DISABLE_JIT, False
        try:
            yield
        finally:
            numba.config.DISABLE_JIT = is_disabled


@contextmanager
def _pause_garbage_collection() -> Iterator[None]:
    """Collections triggered by numba's many small objects take a large part of a compile."""
    was_enabled = gc.isenabled()
    gc.disable()
    try:
        yield
    finally:
        if was_enabled:
            gc.enable()


def _link_callees(module: Any, library: Any) -> None:
    """Link ``library`` and all that it calls into ``module``, each once."""
    libraries = [library]
    for caller in libraries:
        if isinstance(caller, _LinkOnlyLibrary):
            module.link_in(caller._final_module, preserve=True)
            libraries += [x for x in dict.fromkeys(caller._linking_libraries) if x not in libraries]
    for callee in libraries:  # numba's own come last, since only what is already called is linked
        if not isinstance(callee, _LinkOnlyLibrary):
            module.link_in(callee._get_module_for_linking(), preserve=True)


def _emit_object(module: Any, symbol: str) -> bytes:
    # With one visible symbol, LLVM drops unused arguments and propagates constant strides.
    for value in (*module.functions, *module.global_variables):
        if not value.is_declaration and value.name != symbol:
            value.linkage = "internal"
    machine, options = create_target_machine(), llvm.create_pipeline_tuning_options(speed_level=3)
    options.loop_vectorization, options.slp_vectorization = True, False
    passes = llvm.create_pass_builder(machine, options)
    passes.getModulePassManager().run(module, passes)
    return bytes(machine.emit_object(module))


@_lock_compiler()
@_pause_garbage_collection()
def _compile_object(
    function: AnyFunction, signature: Any, symbol: str, define_wrapper: AnyFunction
) -> bytes:
    _register_pending()
    (result,) = numba.njit(signature, **_OPTIONS)(function).overloads.values()
    wrapper = result.target_context.create_module(symbol)
    define_wrapper(result.target_context, wrapper, symbol, result.fndesc)
    module = llvm.parse_assembly(str(wrapper))
    _link_callees(module, result.library)
    return _emit_object(module, symbol)


def compile_kernel(function: AnyFunction, symbol: str) -> bytes:
    """Return an object file in which Python can call ``function`` as ``symbol``."""
    _OUT_OF_LINE.add(function)  # it must not see its structs being stored
    return _compile_object(function, get_kernel_signature(function), symbol, define_python_entry)


def compile_entry_point(method: AnyFunction, criterion_class: type, symbol: str) -> bytes:
    """Return an object file in which kernels can call the class's override of ``method``."""
    for name, member in inspect.getmembers(criterion_class, inspect.isfunction):
        _register_method(name, member.__code__.co_argcount)
    signature = get_entry_signature(method, CriterionType(criterion_class))
    override = getattr(criterion_class, method.__name__)
    return _compile_object(override, signature, symbol, define_entry_point)
