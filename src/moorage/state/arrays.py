"""The array types that columns of the fleet come in."""

from typing import Any, TypeAlias, TypeVar

import numpy as np
import numpy.typing as npt

Mask: TypeAlias = npt.NDArray[np.bool_]
Ints: TypeAlias = npt.NDArray[np.int64]
Floats: TypeAlias = npt.NDArray[np.float64]

_Array = TypeVar("_Array", bound=npt.NDArray[Any])

# Amounts are cut off here so that they fit a column; a request beyond it fits nowhere.
LARGEST_AMOUNT = 2**63 - 2


def read_only(array: _Array) -> _Array:
    """Guards an array that decisions share against a plugin's stray `&=`."""
    array.setflags(write=False)
    return array


def clamp(amount: int) -> int:
    return 0 if amount < 0 else amount if amount < LARGEST_AMOUNT else LARGEST_AMOUNT


def how_many_fit(free: Ints, need: int) -> Ints:
    return free // min(need, LARGEST_AMOUNT + 1)
