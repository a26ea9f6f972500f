"""How `core` reads values from other libraries without importing them.

For example, widths may be a tensor, and a size may be a tracer's symbol. `core` asks the back end
of that library, through the `Reader` interface. Importing `tensorpad.backends` sets the three
lookup functions at the end of this file.
"""

import operator
from collections.abc import Callable
from typing import Any

import numpy as np
from numpy.typing import NDArray

from tensorpad.core.errors import PadError


class Reader:
    """Reads one library's values when they are arguments. The defaults handle Python values."""

    # What the library's arrays have besides their elements, in words for messages: "a unit".
    carries: str | None = None

    def entries(self, value: Any) -> Any:
        """Return the entries along the first axis as a list, or `value` if it has no axis."""
        # Convert to an array first, since iterating over a data frame gives its column names.
        return list(np.asarray(value)) if getattr(value, "ndim", 0) else value

    def lengths(self, shape: Any) -> list[Any] | None:
        """Return the entries of a shape, or `None` if its rank is unknown."""
        return list(shape)

    def to_numpy(self, value: Any) -> NDArray[Any]:
        """Return the values as an ndarray, or raise if that would drop a unit or a mask."""
        if self.carries is not None:
            raise TypeError(f"a {type(value).__name__} has {self.carries}, which would be lost")
        return np.asarray(value)

    def as_size(self, value: Any, name: str) -> Any:
        """Return `value` as an integer or a symbol. Raise `TypeError` if it is neither."""
        return operator.index(value)

    def is_symbol(self, value: Any) -> bool:
        """Whether `value` stands for a number that may differ when the graph is run."""
        return False

    # The remaining methods are called only with symbols.

    def proves_nonnegative(self, size: Any) -> bool:
        """Whether `size` is known not to be negative, on any run of the graph."""
        return False

    def assumes_nonnegative(self, size: Any) -> bool:
        """Like `proves_nonnegative`, but a compiler may answer from the current value.

        It must then recompile when the answer changes.
        """
        return self.proves_nonnegative(size)

    def require_nonnegative(self, size: Any, rule: str) -> Any:
        """Return `size`, and make the graph fail where it is negative."""
        raise PadError(f"{rule}, but this tracer cannot check that")

    def larger(self, one: Any, other: Any) -> Any:
        raise PadError("this tracer cannot take the larger of two sizes")

    def fix(self, symbol: Any, name: str) -> Any:
        """Return the current value of `symbol`, and make the graph refuse any other value.

        Raise if the tracer cannot do that.
        """
        raise PadError(f"{name} comes from a traced size, but must be the same on every run")


# Returns the reader for a value.
reader_for: Callable[[object], Reader]
# Returns the reader of the compiler that is tracing tensorpad's own code (`torch.compile`), if any.
# Under that compiler, a symbol looks like a plain `int`.
active_compiler: Callable[[], Reader | None]
# In a data loader's worker process, returns the back end that allocates shared memory for batches.
# Elsewhere it returns `None`.
loader_worker: Callable[[], Any]
