"""What `core` has to ask about values of other libraries, which it knows nothing of.

Widths may be a tensor, and a size may be a tracer's symbol. The back end of the value's library
answers as a `Reader`. Importing `tensorpad.backends` connects the look-ups at the end.
"""

import operator
from collections.abc import Callable
from typing import Any

import numpy as np
from numpy.typing import NDArray

from tensorpad.core.errors import PadError


class Reader:
    """Reads one library's values where they are arguments. The defaults are for plain values."""

    # What the library's arrays hold beside their elements, such as "a unit".
    carries: str | None = None

    def entries(self, value: Any) -> Any:
        """Return the entries along the first axis as a list, or `value` if it has no axis."""
        # By way of an array, since a data frame would give its column names.
        return list(np.asarray(value)) if getattr(value, "ndim", 0) else value

    def lengths(self, shape: Any) -> list[Any] | None:
        """Return the entries of a shape, or `None` if its rank is unknown."""
        return list(shape)

    def to_numpy(self, value: Any) -> NDArray[Any]:
        """Return the values, or raise if more than the values would be lost."""
        if self.carries is not None:
            raise TypeError(f"a {type(value).__name__} has {self.carries}, which would be lost")
        return np.asarray(value)

    def as_size(self, value: Any, name: str) -> Any:
        """Return `value` as an integer or a symbol. A `TypeError` says that it is neither."""
        return operator.index(value)

    def is_symbol(self, value: Any) -> bool:
        """Whether `value` stands for a number that may differ when the graph is run."""
        return False

    # The other methods are given symbols.

    def proves_nonnegative(self, size: Any) -> bool:
        """Whether `size` is known not to be negative, on any run of the graph."""
        return False

    def assumes_nonnegative(self, size: Any) -> bool:
        """The same, but a compiler may go by the present value if it compiles again for others."""
        return self.proves_nonnegative(size)

    def require_nonnegative(self, size: Any, rule: str) -> Any:
        """Return `size`, and make the graph fail where it is negative."""
        raise PadError(f"{rule}, which this tracer cannot check")

    def larger(self, one: Any, other: Any) -> Any:
        raise PadError("this tracer cannot take the larger of two sizes")

    def fix(self, symbol: Any, name: str) -> Any:
        """Return the present value of `symbol`, if the graph can refuse to run with another."""
        raise PadError(f"{name} comes from a traced size, but must be the same on every run")


# The reader for a value.
reader_for: Callable[[object], Reader]
# The reader for the compiler that is tracing this very code, whose symbols pass for integers.
active_compiler: Callable[[], Reader | None]
# In a data loader's worker process, the back end that shares batches with the main one.
loader_worker: Callable[[], Any]
