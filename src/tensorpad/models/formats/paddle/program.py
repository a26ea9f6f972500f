"""A Paddle program as operators and values, whichever of the two files holds it."""

import math
from abc import ABC, abstractmethod
from collections import defaultdict
from collections.abc import Iterable, Iterator, Sequence
from dataclasses import dataclass, field
from typing import Any, NamedTuple, TypeAlias

import numpy as np
from numpy.typing import NDArray

from tensorpad.models.pads import Shape

Value: TypeAlias = str | int
_MOST_VALUES = 64  # in a constant that is worth reading
_CONSTANTS = frozenset(["full", "full_int_array", "assign_value"])
_FROM_CONSTANTS = frozenset(["cast", "assign", "combine", "concat", "stack"])
_REMOVABLE = _CONSTANTS | _FROM_CONSTANTS | {"unsqueeze", "reshape", "pad", "pad2d", "pad3d"}


class Type(NamedTuple):
    dtype: str | None
    shape: Shape | None


@dataclass(eq=False)
class Op:
    """`inputs` are by the name of the attribute that they override, and "x" is the data."""

    kind: str
    inputs: dict[str, list[Value]]
    outputs: list[Value]  # the result comes first
    stored: Any
    block: Any
    scope: str
    successors: "list[Op] | None" = field(default=None, repr=False)  # once it is replaced

    @property
    def source(self) -> Value:
        return self.inputs["x"][0]

    def operands(self) -> list[Value]:
        return [value for values in self.inputs.values() for value in values]


class Program(ABC):
    suffix: str

    def __init__(self) -> None:
        self.blocks: list[tuple[Any, list[Op]]] = []
        self.types: dict[Value, Type] = {}
        self.has_weights = False
        self.writers: defaultdict[Value, list[Op]] = defaultdict(list)
        self.readers: defaultdict[Value, list[Op]] = defaultdict(list)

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

    def ops(self, *kinds: str) -> list[Op]:
        return [op for _, ops in self.blocks for op in current(ops) if op.kind in kinds]

    def link(self, ops: Iterable[Op]) -> None:
        for op in ops:
            for value in op.operands():
                self.readers[value].append(op)
            for value in op.outputs:
                self.writers[value].append(op)

    def writer(self, value: Value) -> Op | None:
        """Return the only operator that writes `value`. In a `.pdmodel` there may be several."""
        writers = self.writers[value]
        return writers[0] if len(writers) == 1 else None

    def substitute(self, old: Op, new: list[Op]) -> None:
        """Put `new` in the place of `old`, and remove whatever only `old` needed."""
        self.link(new)
        pending: list[tuple[Op, list[Op]]] = [(old, new)]
        while pending:
            op, successors = pending.pop()
            op.successors = successors
            for value in op.outputs:
                self.writers[value].remove(op)
            for value in op.operands():
                self.readers[value].remove(op)
                maker = self.writer(value)
                is_unread = maker and not any(self.readers[each] for each in maker.outputs)
                if maker and is_unread and maker.kind in _REMOVABLE:
                    pending.append((maker, []))

    def argument(self, op: Op, name: str, depth: int = 8) -> NDArray[Any] | None:
        """Return an attribute, or the constant input that overrides it, flattened."""
        if not op.inputs.get(name):
            stored = self.attribute(op, name)
            return None if stored is None else np.ravel(stored)
        parts = [self._constant(value, depth) for value in op.inputs[name]]
        known = [part for part in parts if part is not None]
        if len(known) < len(parts) or sum(part.size for part in known) > _MOST_VALUES:
            return None
        return np.concatenate(known)

    def _constant(self, value: Value, depth: int) -> NDArray[Any] | None:
        op, (dtype, shape) = self.writer(value), self.types.get(value, (None, None))
        if op is None or not depth or len(shape or ()) > 1 or len(op.operands()) > 12:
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


def current(ops: Sequence[Op]) -> Iterator[Op]:
    """Yield the operators that now stand in the place of `ops`."""
    for op in ops:
        yield from [op] if op.successors is None else current(op.successors)


def convert(values: NDArray[Any], dtype: str | None) -> NDArray[Any]:
    """Cast as Paddle's kernels do. NumPy has no bfloat16, so such values stay as they are."""
    with np.errstate(all="ignore"):
        return values.astype(dtype) if dtype in np.sctypeDict else values


def as_shape(sizes: Iterable[int]) -> Shape:
    return tuple(size if size >= 0 else None for size in sizes)


def as_sizes(shape: Shape | None) -> list[int]:
    return [-1 if size is None else size for size in shape or ()]
