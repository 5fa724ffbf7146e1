"""LLVM IR for calls between separately compiled units, and from them to C functions.

numba passes an array as seven or more words. Here it is only its address and its shape, which
makes a call cheap enough for one predictor in a node of twenty rows.
"""

from collections.abc import Iterator, Sequence
from itertools import islice
from typing import Any

from llvmlite import ir
from numba import types
from numba.core import cgutils
from numba.np.arrayobj import populate_array

from pyitree.engine.runtime.compiler.signatures import StructPointer

WORD = ir.IntType(64)
FLAG = ir.IntType(1)


def create_array(
    context: Any, builder: Any, array_type: Any, address: Any, shape: Sequence[Any]
) -> Any:
    """Return numba's value for a C-contiguous array that it does not own."""
    array = context.make_array(array_type)(context, builder)
    item_size = context.get_abi_sizeof(context.get_data_type(array_type.dtype))
    strides = [WORD(item_size)]
    for length in reversed(shape[1:]):
        strides.insert(0, builder.mul(strides[0], length))
    data = builder.bitcast(address, array.data.type)
    populate_array(array, data, shape, strides, item_size, meminfo=None)
    return array._getvalue()


def call_compiled(context: Any, builder: Any, function: Any, arguments: Any) -> tuple[Any, Any]:
    """Call the numba function that ``function`` describes. Return (has raised, result)."""
    callee = context.declare_function(builder.module, function)
    status, result = context.call_conv.call_function(
        builder, callee, function.restype, function.argtypes, arguments
    )
    return status.is_error, result


def _flatten_type(context: Any, value_type: Any) -> list[Any]:
    if isinstance(value_type, types.BaseTuple):
        return [part for field in value_type for part in _flatten_type(context, field)]
    if isinstance(value_type, types.Array):
        return [cgutils.voidptr_t, *[WORD] * value_type.ndim]
    return [context.get_value_type(value_type)]


def _flatten_value(context: Any, builder: Any, value_type: Any, value: Any) -> Iterator[Any]:
    if isinstance(value_type, types.BaseTuple):
        for index, field in enumerate(value_type):
            yield from _flatten_value(context, builder, field, builder.extract_value(value, index))
    elif isinstance(value_type, types.Array):
        array = context.make_array(value_type)(context, builder, value)
        yield builder.bitcast(array.data, cgutils.voidptr_t)
        yield from cgutils.unpack_tuple(builder, array.shape)
    else:
        yield value


def _restore_value(context: Any, builder: Any, value_type: Any, parts: Iterator[Any]) -> Any:
    if isinstance(value_type, types.BaseTuple):
        fields = [_restore_value(context, builder, field, parts) for field in value_type]
        return context.make_tuple(builder, value_type, fields)
    if isinstance(value_type, types.Array):
        address, *shape = islice(parts, 1 + value_type.ndim)
        return create_array(context, builder, value_type, address, shape)
    return next(parts)


def _get_struct_type(context: Any, pointer_type: StructPointer) -> Any:
    fields = pointer_type.field_types.values()
    return ir.LiteralStructType([ir.LiteralStructType(_flatten_type(context, f)) for f in fields])


def create_struct(context: Any, builder: Any, pointer_type: StructPointer, values: Any) -> Any:
    """Store the fields on the stack, and return their address. Only callees may load them."""
    fields = [
        cgutils.make_anonymous_struct(builder, list(_flatten_value(context, builder, kind, value)))
        for kind, value in zip(pointer_type.field_types.values(), values, strict=True)
    ]
    struct = cgutils.alloca_once_value(builder, cgutils.make_anonymous_struct(builder, fields))
    return builder.bitcast(struct, cgutils.voidptr_t)


def load_field(context: Any, builder: Any, pointer_type: Any, address: Any, name: str) -> Any:
    struct = builder.bitcast(address, _get_struct_type(context, pointer_type).as_pointer())
    field_type, index = pointer_type.field_types[name], list(pointer_type.field_types).index(name)
    parts = [
        builder.load(cgutils.gep_inbounds(builder, struct, 0, index, part))
        for part in range(len(_flatten_type(context, field_type)))
    ]
    for part in parts:  # so that a store to an array does not make a loop load it again
        part.set_metadata("invariant.load", builder.module.add_metadata([]))
    return _restore_value(context, builder, field_type, iter(parts))


def _get_entry_type(context: Any, result_type: Any, argument_types: Any) -> Any:
    """An entry point returns whether it raised, and its result."""
    parts = [part for argument in argument_types for part in _flatten_type(context, argument)]
    return ir.FunctionType(ir.LiteralStructType([FLAG, context.get_value_type(result_type)]), parts)


def define_entry_point(context: Any, module: Any, symbol: str, function: Any) -> None:
    """Define ``symbol``, which ``emit_entry_call`` can call, as a wrapper of a criterion method."""
    entry_type = _get_entry_type(context, function.restype, function.argtypes)
    entry = ir.Function(module, entry_type, symbol)
    builder, parts = ir.IRBuilder(entry.append_basic_block()), iter(entry.args)
    arguments = [_restore_value(context, builder, kind, parts) for kind in function.argtypes]
    outcome = call_compiled(context, builder, function, arguments)
    builder.ret(cgutils.make_anonymous_struct(builder, outcome))


def emit_entry_call(index: int, context: Any, builder: Any, signature: Any, values: Any) -> Any:
    """Call the entry point ``index`` of the ``CriterionHandle`` that is the first argument."""
    table = load_field(context, builder, signature.args[0], values[0], "addresses")
    addresses = context.make_array(types.int64[::1])(context, builder, table).data
    entry_type = _get_entry_type(context, signature.return_type, signature.args)
    callee = builder.inttoptr(
        builder.load(cgutils.gep(builder, addresses, index)), entry_type.as_pointer()
    )
    parts = [
        part
        for kind, value in zip(signature.args, values, strict=True)
        for part in _flatten_value(context, builder, kind, value)
    ]
    outcome = builder.call(callee, parts)
    with cgutils.if_unlikely(builder, builder.extract_value(outcome, 0)):
        context.call_conv.return_exc(builder)
    return builder.extract_value(outcome, 1)


def emit_callback(context: Any, builder: Any, signature: Any, values: Any) -> Any:
    """Implement ``invoke_callback``."""
    address, *arguments = (
        context.make_array(kind)(context, builder, value).data
        if isinstance(kind, types.Array)
        else context.cast(builder, value, kind, types.int64)
        for kind, value in zip(signature.args, values, strict=True)
    )
    function_type = ir.FunctionType(WORD, [argument.type for argument in arguments])
    return builder.call(builder.inttoptr(address, function_type.as_pointer()), arguments)
