"""The types of the public functions' arguments, for users' type checkers."""

from collections.abc import Callable, Hashable, Mapping, Sequence
from typing import Any, Literal, Protocol, TypeAlias, TypeVar

from tensorpad.core.modes import ModeName


class _HasNamespace(Protocol):
    def __array_namespace__(self) -> Any: ...


class _HasArrayFunction(Protocol):
    def __array_function__(self, func: Any, types: Any, args: Any, kwargs: Any, /) -> Any: ...


class _HasDlpack(Protocol):
    def __dlpack_device__(self) -> Any: ...


class _HasLabels(Protocol):
    def isel(self) -> Any: ...


# For these inputs the result has the input's type. Anything else gives a NumPy array.
Array = TypeVar("Array", bound=_HasNamespace | _HasArrayFunction | _HasDlpack | _HasLabels)

NamedMode: TypeAlias = ModeName | Sequence[ModeName]
FunctionMode: TypeAlias = Callable[..., object]
Mode: TypeAlias = NamedMode | FunctionMode
Axes: TypeAlias = int | str | Sequence[Hashable] | None
Lengths: TypeAlias = int | Sequence[int | None] | Mapping[Any, int | None]
Alignment: TypeAlias = Literal["start", "center", "end"]
Align: TypeAlias = Alignment | Sequence[Alignment] | Mapping[Any, Alignment]
