"""Array annotations from which kernel signatures are derived. All arrays are C-contiguous."""

from typing import Annotated, Any, NamedTuple, get_type_hints

import numpy as np
from numpy.typing import DTypeLike, NDArray


class ArrayType(NamedTuple):
    dtype: DTypeLike
    ndim: int = 1
    readonly: bool = False


FloatVector = Annotated[NDArray[np.float64], ArrayType(np.float64)]
FloatMatrix = Annotated[NDArray[np.float64], ArrayType(np.float64, 2)]
FloatCube = Annotated[NDArray[np.float64], ArrayType(np.float64, 3)]
IntVector = Annotated[NDArray[np.integer[Any]], ArrayType(np.int64)]
IntMatrix = Annotated[NDArray[np.int64], ArrayType(np.int64, 2)]
ByteVector = Annotated[NDArray[np.uint8], ArrayType(np.uint8)]
CountMatrix = Annotated[NDArray[np.int32], ArrayType(np.int32, 2)]
# Unsigned, so that numba emits no check for a negative index.
Ids = Annotated[NDArray[np.uint32], ArrayType(np.uint32)]
IdMatrix = Annotated[NDArray[np.uint32], ArrayType(np.uint32, 2)]
Codes = Annotated[NDArray[np.uint16], ArrayType(np.uint16)]
CodeMatrix = Annotated[NDArray[np.uint16], ArrayType(np.uint16, 2)]
# LEFT, RIGHT or NOWHERE, by row or by factor level.
Sides = Annotated[NDArray[np.int8], ArrayType(np.int8)]
# The caller's predictor values: one predictor, and predictors by rows.
PredictorValues = Annotated[NDArray[np.float64], ArrayType(np.float64, 1, readonly=True)]
PredictorMatrix = Annotated[NDArray[np.float64], ArrayType(np.float64, 2, readonly=True)]


class CriterionHandle(NamedTuple):
    """One thread's instance of a criterion. Its layout is the same for every criterion."""

    parameters: FloatVector
    state: FloatMatrix
    addresses: IntVector  # of the compiled entry points

    def copy(self) -> CriterionHandle:
        return CriterionHandle(self.parameters.copy(), self.state.copy(), self.addresses)


def create_record_dtype(**fields: str) -> np.dtype[Any]:
    return np.dtype((np.record, np.dtype(list(fields.items()), align=True)))


def get_field_annotations(owner: Any) -> list[Any]:
    """Return the annotations of a named tuple's fields, or of a function's parameters."""
    hints = get_type_hints(owner, include_extras=True)
    return [hint for name, hint in hints.items() if name != "return"]
