"""Operators in running order, joined by numbered tensors, as TFLite and MNN both store them."""

from collections import defaultdict
from collections.abc import Iterable, Iterator, Sequence
from typing import Generic, Protocol, TypeVar


class _Operator(Protocol):
    inputs: list[int]
    outputs: list[int]


Op = TypeVar("Op", bound=_Operator)


class Wiring(Generic[Op]):
    """Knows what makes and what reads each tensor. Tensor -1 is an input that is left out."""

    def __init__(self, operators: Iterable[Op], tensor_count: int) -> None:
        self.inputs: list[int] = []
        self.outputs: list[int] = []
        self.producers: dict[int, Op] = {}
        self.readers: defaultdict[int, dict[Op, None]] = defaultdict(dict)  # ordered sets
        self.changed = False
        self._order = list(operators)
        self._successors: dict[Op, Sequence[Op]] = {}
        self._aliases: dict[int, int] = {}
        for operator in self._order:
            for index in operator.inputs + operator.outputs:
                if not -1 <= index < tensor_count:
                    raise ValueError(f"there is no tensor {index}")
            if self.is_pad(operator):  # nothing can then follow Pads in a circle
                (output,) = operator.outputs
                if output < 0 or output in operator.inputs or self.readers[output]:
                    raise ValueError(f"tensor {output} is read before it is made")
            self._link(operator)

    def is_pad(self, operator: Op) -> bool:
        raise NotImplementedError

    def operators(self) -> list[Op]:
        self._order = list(self.current(self._order))
        return self._order

    def current(self, operators: Iterable[Op]) -> Iterator[Op]:
        """Yield what now stands in the place of `operators`."""
        for operator in operators:
            if operator in self._successors:
                yield from self.current(self._successors[operator])
            else:
                yield operator

    def is_read(self, index: int) -> bool:
        return bool(self.readers[index]) or index in self.outputs

    def feeding_pad(self, index: int) -> Op | None:
        """Return the Pad that makes this tensor, if only one operator reads it."""
        producer = self.producers.get(index)
        private = len(self.readers[index]) == 1 and index not in self.outputs
        return producer if producer and private and self.is_pad(producer) else None

    def replace(self, old: Op, new: Sequence[Op]) -> None:
        """Put `new` in the place of `old`, and remove what only `old` needed."""
        if old in self._successors:
            return  # nothing reads it any more
        self._unlink(old, new)
        for operator in new:
            self._link(operator)
        pending = list(old.inputs)
        while pending:
            index = pending.pop()
            producer = None if index in self.inputs else self.producers.get(index)
            if producer and not any(map(self.is_read, producer.outputs)):
                self._unlink(producer, ())
                pending += producer.inputs

    def bypass(self, operator: Op, source: int) -> None:
        """Remove `operator`, whose readers then read `source`."""
        (output,) = operator.outputs
        self._aliases[output] = source
        for reader in self.readers.pop(output, ()):
            reader.inputs = [source if index == output else index for index in reader.inputs]
            self.readers[source][reader] = None
        self.replace(operator, [])

    def resolved(self, index: int) -> int:
        """Return the tensor that stands for this one since its operator was bypassed."""
        while index in self._aliases:
            index = self._aliases[index]
        return index

    def _link(self, operator: Op) -> None:
        for index in operator.inputs:
            self.readers[index][operator] = None
        self.producers.update((index, operator) for index in operator.outputs if index >= 0)

    def _unlink(self, operator: Op, successors: Sequence[Op]) -> None:
        self.changed = True
        self._successors[operator] = successors
        for index in operator.inputs:
            self.readers[index].pop(operator, None)
        for index in operator.outputs:
            self.producers.pop(index, None)
