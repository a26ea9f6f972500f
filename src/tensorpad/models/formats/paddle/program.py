"""A Paddle program as operators and values, for both `.json` and `.pdmodel` files."""

import math
from abc import ABC, abstractmethod
from collections.abc import Iterable, Sequence
from dataclasses import dataclass, field
from typing import Any, NamedTuple, TypeAlias

import numpy as np
from numpy.typing import NDArray

from tensorpad.models.formats.graph_index import GraphIndex
from tensorpad.models.pads import Shape

Value: TypeAlias = str | int
PADS = ("pad", "pad2d", "pad3d")
_MOST_VALUES = 64  # in a constant that is worth reading
_CONSTANTS = frozenset(["full", "full_int_array", "assign_value"])
_FROM_CONSTANTS = frozenset(["cast", "assign", "combine", "concat", "stack"])
_REMOVABLE = _CONSTANTS | _FROM_CONSTANTS | {"unsqueeze", "reshape", *PADS}


class Type(NamedTuple):
    dtype: str | None
    shape: Shape | None


@dataclass(eq=False)
class Op:
    """An operator and its inputs.

    `slots["x"]` holds the data. Each other input is keyed by the attribute that it overrides, such
    as "paddings".
    """

    kind: str
    slots: dict[str, list[Value]]
    outputs: list[Value]  # the result comes first
    stored: Any
    block: Any
    scope: str
    inputs: list[Value] = field(init=False)

    def __post_init__(self) -> None:
        self.inputs = [value for values in self.slots.values() for value in values]

    @property
    def source(self) -> Value:
        return self.slots["x"][0]


class Program(GraphIndex[Op, Value], ABC):
    suffix: str

    def __init__(self) -> None:
        super().__init__()
        self.blocks: list[tuple[Any, list[Op]]] = []
        self.types: dict[Value, Type] = {}
        self.has_weights = False

    @abstractmethod
    def attribute(self, op: Op, name: str) -> Any:
        """Return a stored attribute as a Python value, or `None`."""

    @abstractmethod
    def new_value(self, at: Op, kind: Type) -> Value:
        """Declare a value in the block of `at`."""

    @abstractmethod
    def make(
        self, at: Op, kind: str, sources: Sequence[Value], result: Value, **arguments: Any
    ) -> list[Op]:
        """Return the operators that compute `result`, for the block of `at`."""

    @abstractmethod
    def serialize(self) -> bytes: ...

    @classmethod
    @abstractmethod
    def of_one_op(cls, source: Type, result: Type) -> "Program":
        """Return a program that passes its input, "x", through an `assign` to its output."""

    def is_pad(self, operator: Op) -> bool:
        return operator.kind in PADS

    def is_removable(self, operator: Op) -> bool:
        return operator.kind in _REMOVABLE

    def add_block(self, block: Any, ops: list[Op]) -> None:
        self.blocks.append((block, ops))
        for op in ops:
            self.append(op)

    def ops(self, *kinds: str) -> list[Op]:
        return [op for op in self.operators() if op.kind in kinds]

    def argument(self, op: Op, name: str, depth: int = 8) -> NDArray[Any] | None:
        """Return an attribute, or the constant input that overrides it, flattened."""
        if not op.slots.get(name):
            stored = self.attribute(op, name)
            return None if stored is None else np.ravel(stored)
        parts = [self._constant(value, depth) for value in op.slots[name]]
        known = [part for part in parts if part is not None]
        if len(known) < len(parts) or sum(part.size for part in known) > _MOST_VALUES:
            return None
        return np.concatenate(known)

    def _constant(self, value: Value, depth: int) -> NDArray[Any] | None:
        op, (dtype, shape) = self.producer(value), self.types.get(value, (None, None))
        if op is None or not depth or len(shape or ()) > 1 or len(op.inputs) > 12:
            return None
        size = math.prod(_MOST_VALUES + 1 if size is None else size for size in shape or ())
        if op.kind in _FROM_CONSTANTS:
            found = self.argument(op, "x", depth - 1)
        elif op.kind in _CONSTANTS and size <= _MOST_VALUES:
            found = self.argument(op, "value", depth - 1)
            found = found if found is None or op.kind != "full" else np.resize(found, size)
        else:
            return None
        return found if found is None or dtype is None else convert(found, dtype)


def convert(values: NDArray[Any], dtype: str | None) -> NDArray[Any]:
    """Cast as Paddle's kernels do. NumPy has no bfloat16, so such values stay as they are."""
    with np.errstate(all="ignore"):
        return values.astype(dtype) if dtype in np.sctypeDict else values


def as_shape(sizes: Iterable[int]) -> Shape:
    return tuple(size if size >= 0 else None for size in sizes)


def as_sizes(shape: Shape | None) -> list[int]:
    return [-1 if size is None else size for size in shape or ()]
