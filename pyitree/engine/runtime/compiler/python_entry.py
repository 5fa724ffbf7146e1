"""LLVM IR for the function through which Python calls a kernel.

numba's own wrapper needs numba at run time, and importing it takes longer than most fits. This
one uses only CPython's stable C API.
"""

from itertools import count
from typing import Any

from llvmlite import ir
from numba import types
from numba.core import cgutils

from pyitree.engine.runtime.compiler.calls import WORD, call_compiled, create_array, create_struct
from pyitree.engine.runtime.compiler.signatures import StructPointer

_INT, _POINTER = ir.IntType(32), cgutils.voidptr_t
# CPython's Py_buffer, up to its shape, and the three pointers that follow.
_BUFFER = ir.LiteralStructType(
    [_POINTER, _POINTER, WORD, WORD, _INT, _INT, _POINTER, WORD.as_pointer(), *[_POINTER] * 3]
)
_ADDRESS_FIELD, _NDIM_FIELD, _SHAPE_FIELD = 0, 5, 7
_C_CONTIGUOUS, _WRITABLE, _PY_EQ = 0x38, 0x01, 2


class _PythonEntry:
    """Builds ``PyObject *symbol(TypeError, IndexError, dtypes, arguments)``.

    The exception classes are parameters because importing numba redefines their C symbols.
    """

    def __init__(self, context: Any, module: Any, symbol: str, kernel_name: str) -> None:
        self._context, self._kernel_name = context, kernel_name
        object_type = context.get_value_type(types.pyobject)
        entry = ir.Function(module, ir.FunctionType(object_type, [object_type] * 4), symbol)
        self.type_error, self.index_error, self._dtypes, self.arguments = entry.args
        self.builder = ir.IRBuilder(entry.append_basic_block())
        self.api = context.get_python_api(self.builder)
        self._buffer, self._array_indices = cgutils.alloca_once(self.builder, _BUFFER), count()

    def _call_api(self, name: str, result_type: Any, *arguments: Any) -> Any:
        function_type = ir.FunctionType(result_type, [argument.type for argument in arguments])
        function = cgutils.get_or_insert_function(self.builder.module, function_type, name)
        return self.builder.call(function, arguments)

    def raise_if(self, condition: Any, exception: Any, message: str) -> None:
        with cgutils.if_unlikely(self.builder, condition):
            self.api.err_set_string(exception, f"{self._kernel_name}: {message}")
            self.builder.ret(self.api.get_null_object())

    def convert_fields(self, field_types: Any, names: Any, source: Any, label: str) -> list[Any]:
        length = WORD(len(names))
        is_invalid = self.builder.icmp_signed("!=", self.api.tuple_size(source), length)
        self.raise_if(
            is_invalid, self.type_error, f"{label} must be a tuple of {len(names)} values."
        )
        return [
            self._convert_value(field_type, self.api.tuple_getitem(source, index), name)
            for index, (field_type, name) in enumerate(zip(field_types, names, strict=True))
        ]

    def _convert_value(self, value_type: Any, source: Any, name: str) -> Any:
        if isinstance(value_type, StructPointer):
            names = [f"{name}.{field}" for field in value_type.field_types]
            fields = self.convert_fields(value_type.field_types.values(), names, source, name)
            return create_struct(self._context, self.builder, value_type, fields)
        if isinstance(value_type, types.Array):
            return self._convert_array(value_type, source, name)
        if value_type == types.int64:
            value = self.api.long_as_longlong(source)
        elif value_type == types.float64:
            value = self.api.float_as_double(source)
        else:
            value = cgutils.is_true(self.builder, self.api.object_istrue(source))
        self.raise_if(
            self.api.c_api_error(), self.type_error, f"{name} must be of type {value_type}."
        )
        return value

    def _convert_array(self, array_type: Any, source: Any, name: str) -> Any:
        builder, message = self.builder, f"{name} must be of type {array_type}."
        dtype = self.api.object_getattr_string(source, "dtype")
        self.raise_if(cgutils.is_null(builder, dtype), self.type_error, message)
        expected = self.api.tuple_getitem(self._dtypes, next(self._array_indices))
        is_equal = self._call_api("PyObject_RichCompareBool", _INT, dtype, expected, _INT(_PY_EQ))
        self.api.decref(dtype)
        self.raise_if(builder.icmp_signed("!=", is_equal, _INT(1)), self.type_error, message)

        flags = _INT(_C_CONTIGUOUS | _WRITABLE * array_type.mutable)
        status = self._call_api("PyObject_GetBuffer", _INT, source, self._buffer, flags)
        self.raise_if(cgutils.is_true(builder, status), self.type_error, message)
        address, ndim, lengths = (
            builder.load(cgutils.gep(builder, self._buffer, 0, field))
            for field in (_ADDRESS_FIELD, _NDIM_FIELD, _SHAPE_FIELD)
        )
        # The array owns its data and this shape, and the caller's tuple keeps it alive.
        self._call_api("PyBuffer_Release", ir.VoidType(), self._buffer)
        self.raise_if(
            builder.icmp_signed("!=", ndim, _INT(array_type.ndim)), self.type_error, message
        )
        shape = [builder.load(cgutils.gep(builder, lengths, k)) for k in range(array_type.ndim)]
        return create_array(self._context, builder, array_type, address, shape)


def define_python_entry(context: Any, module: Any, symbol: str, function: Any) -> None:
    """Define ``symbol``, which checks a kernel's arguments and runs it without the GIL."""
    entry = _PythonEntry(context, module, symbol, function.qualname)
    arguments = entry.convert_fields(function.argtypes, function.args, entry.arguments, "arguments")
    thread_state = entry.api.save_thread()
    has_raised, result = call_compiled(context, entry.builder, function, arguments)
    entry.api.restore_thread(thread_state)
    # Kernels have no raise statement, so only NUMBA_BOUNDSCHECK makes one raise.
    entry.raise_if(has_raised, entry.index_error, "an index is out of bounds.")
    entry.builder.ret(entry.api.from_native_return(function.restype, result, None))
