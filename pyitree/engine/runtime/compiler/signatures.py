"""Deriving numba's types from annotations."""

from typing import Annotated, Any, get_args, get_origin, get_type_hints

import numba
import numpy as np
from numba import types
from numba.extending import models, register_model

from pyitree.engine.runtime.jit import AnyFunction
from pyitree.engine.runtime.types import ArrayType, CriterionHandle, get_field_annotations

_SCALAR_TYPES = {
    int: types.int64,
    float: types.float64,
    bool: types.boolean,
    type(None): types.none,
}


def convert_annotation(annotation: Any) -> types.Type:
    """Return the numba type of a scalar, array, record or named tuple annotation."""
    if get_origin(annotation) is Annotated:
        layout = get_args(annotation)[1]
        if not isinstance(layout, ArrayType):
            return numba.from_dtype(layout)
        dtype = numba.from_dtype(np.dtype(layout.dtype))
        return types.Array(dtype, layout.ndim, "C", readonly=layout.readonly)
    if annotation in _SCALAR_TYPES:
        return _SCALAR_TYPES[annotation]
    return types.BaseTuple.from_types(convert_fields(annotation), annotation)


def convert_fields(owner: Any) -> list[types.Type]:
    """Return the types of a named tuple's fields, or of a function's parameters."""
    return [convert_annotation(field) for field in get_field_annotations(owner)]


class StructPointer(types.Type):
    """A named tuple from Python, which compiled code passes on by address and only reads.

    numba would copy its hundreds of words at every call, which also slows compiling.
    """

    def __init__(self, tuple_class: Any, name: str | None = None) -> None:
        super().__init__(name or tuple_class.__name__)
        self.field_types = dict(zip(tuple_class._fields, convert_fields(tuple_class), strict=True))


class CriterionType(StructPointer):
    """The type of ``self`` in a compiled method: a handle, with the class that resolves methods."""

    def __init__(self, criterion_class: type) -> None:
        name = f"{criterion_class.__module__}.{criterion_class.__qualname__}"
        super().__init__(CriterionHandle, name)
        self.criterion_class = criterion_class


for pointer_class in (StructPointer, CriterionType):
    register_model(pointer_class)(models.OpaqueModel)


def get_kernel_signature(function: AnyFunction) -> tuple[types.Type, ...]:
    return tuple(
        StructPointer(kind.instance_class) if isinstance(kind, types.BaseNamedTuple) else kind
        for kind in convert_fields(function)
    )


def get_entry_signature(method: AnyFunction, self_type: StructPointer) -> Any:
    return convert_annotation(get_type_hints(method)["return"])(self_type, *convert_fields(method))
