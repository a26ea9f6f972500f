"""An index of a graph's operators and values, shared by TFLite, MNN and Paddle."""

from collections import defaultdict
from collections.abc import Iterable, Iterator, Sequence
from typing import Any, Generic, Protocol, TypeVar


class _Operator(Protocol):
    inputs: list[Any]
    outputs: list[Any]


Op = TypeVar("Op", bound=_Operator)
Value = TypeVar("Value")


class GraphIndex(Generic[Op, Value]):
    """The operators in execution order, and the producer and readers of each value.

    The value -1 stands for an optional input that is left out.
    """

    def __init__(self) -> None:
        self.inputs: list[Value] = []
        self.outputs: list[Value] = []
        self.producers: dict[Value, Op] = {}
        self.reassigned: set[Value] = set()  # the values that several operators write
        self.readers: defaultdict[Value, dict[Op, None]] = defaultdict(dict)  # ordered sets
        self.changed = False
        self._order: list[Op] = []
        self._successors: dict[Op, Sequence[Op]] = {}
        self._aliases: dict[Value, Value] = {}

    def is_pad(self, operator: Op) -> bool:
        raise NotImplementedError

    def is_removable(self, operator: Op) -> bool:
        """Whether it has no side effects, and so can be removed once its outputs are unused."""
        return True

    def append(self, operator: Op) -> None:
        self._order.append(operator)
        self._link(operator)

    def producer(self, value: Value) -> Op | None:
        """Return the only operator that writes `value`."""
        return None if value in self.reassigned else self.producers.get(value)

    def operators(self) -> list[Op]:
        self._order = list(self.current(self._order))
        return self._order

    def current(self, operators: Iterable[Op]) -> Iterator[Op]:
        """Yield `operators`, with each replaced one swapped for its replacements."""
        for operator in operators:
            if operator in self._successors:
                yield from self.current(self._successors[operator])
            else:
                yield operator

    def is_read(self, value: Value) -> bool:
        return bool(self.readers[value]) or value in self.outputs

    def feeding_pad(self, value: Value) -> Op | None:
        """Return the Pad that makes this value, if only one operator reads it."""
        producer = self.producer(value)
        private = len(self.readers[value]) == 1 and value not in self.outputs
        return producer if producer and private and self.is_pad(producer) else None

    def replace(self, old: Op, new: Sequence[Op]) -> None:
        """Put `new` in the place of `old`, and remove what only `old` needed."""
        if old in self._successors:
            return  # it was already removed as unused
        self._unlink(old, new)
        for operator in new:
            self._link(operator)
        pending = list(old.inputs)
        while pending:
            value = pending.pop()
            producer = None if value in self.inputs else self.producer(value)
            if (
                producer
                and self.is_removable(producer)
                and not any(map(self.is_read, producer.outputs))
            ):
                self._unlink(producer, ())
                pending += producer.inputs

    def bypass(self, operator: Op, source: Value) -> None:
        """Remove `operator`, whose readers then read `source`."""
        (output,) = operator.outputs
        self._aliases[output] = source
        for reader in self.readers.pop(output, ()):
            reader.inputs = [source if value == output else value for value in reader.inputs]
            self.readers[source][reader] = None
        self.replace(operator, [])

    def resolved(self, value: Value) -> Value:
        """Return the value to use instead of `value`, if its producer has been bypassed."""
        while value in self._aliases:
            value = self._aliases[value]
        return value

    def _link(self, operator: Op) -> None:
        for value in operator.inputs:
            self.readers[value][operator] = None
        self.reassigned.update(value for value in operator.outputs if value in self.producers)
        self.producers.update((value, operator) for value in operator.outputs if value != -1)

    def _unlink(self, operator: Op, successors: Sequence[Op]) -> None:
        self.changed = True
        self._successors[operator] = successors
        for value in operator.inputs:
            self.readers[value].pop(operator, None)
        for value in operator.outputs:
            self.producers.pop(value, None)


class NumberedGraph(GraphIndex[Op, int]):
    """A graph whose values are the numbers of its tensors."""

    def __init__(self, operators: Iterable[Op], tensor_count: int) -> None:
        super().__init__()
        for operator in operators:
            for index in operator.inputs + operator.outputs:
                if not -1 <= index < tensor_count:
                    raise ValueError(f"there is no tensor {index}")
            # This check rules out a cycle of Pads, which would make merging loop forever.
            if self.is_pad(operator):
                (output,) = operator.outputs
                if output < 0 or output in operator.inputs or self.readers[output]:
                    raise ValueError(f"tensor {output} is read before it is made")
            self.append(operator)
