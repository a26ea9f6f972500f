"""Arrays that wrap another library's array, and add a unit or a mask to it."""

from collections.abc import Callable
from functools import partial
from typing import Any

from tensorpad.backends.base import Backend
from tensorpad.backends.stacking import Results, of_one_library
from tensorpad.core import foreign
from tensorpad.core.batch_plan import BatchRequest, about_item
from tensorpad.core.errors import PadError, PadTypeError, warn
from tensorpad.core.fills import Fill, map_leaves
from tensorpad.core.request import Request
from tensorpad.core.windows import Windows


def inner(data: Any) -> Any:
    """Return the back end of a wrapped array."""
    return foreign.reader_for(data)


class Wrapper(Backend):
    """Hands the wrapped array to its own back end, and wraps the result again."""

    mixes_with_numpy = True

    def __init__(self, *types: type) -> None:
        super().__init__(None, types)

    def unwrap(self, array: Any) -> Any:
        """Return the wrapped array itself, so that writing to it changes `array`."""
        raise NotImplementedError

    def wrap(self, data: Any, like: Any) -> Any:
        raise NotImplementedError

    def convert(self, value: Any, like: Any) -> Any:
        """Return `value` converted to the unit of `like`, or raise a `PadError` if it cannot be."""
        return value

    def data(self, array: Any) -> tuple[Any, Any]:
        """Return the back end of the wrapped array, and that array."""
        data = self.unwrap(array)
        backend = inner(data)
        return backend, backend.as_array(data)

    def shape(self, array: Any) -> Any:
        backend, data = self.data(array)
        return backend.shape(data)

    def dtype(self, array: Any) -> Any:
        backend, data = self.data(array)
        return backend.dtype(data)

    def entries(self, value: Any) -> Any:
        return list(value) if getattr(value, "shape", ()) else value

    as_size = foreign.Reader.as_size

    def to_numpy(self, value: Any) -> Any:
        if not self.is_bare(value):
            return super().to_numpy(value)
        return inner(self.unwrap(value)).to_numpy(self.unwrap(value))

    def is_bare(self, value: Any) -> bool:
        """Whether `value` loses nothing as a plain array, like a dimensionless quantity."""
        return False

    def plain_argument(self, value: Any, array: Any) -> Any:
        def plain(leaf: Any) -> Any:
            return self.unwrap(self.convert(leaf, array)) if self.owns(leaf) else leaf

        return map_leaves(plain, value)

    def for_data(self, request: Request, array: Any) -> Request:
        """Return `request` with its fills and end values unwrapped, in the unit of `array`."""
        return request.map_values(partial(self.plain_argument, array=array))

    def pad(self, array: Any, request: Request, out: Any = None) -> Any:
        backend, data = self.data(array)
        request = self.for_data(request, array)
        return self._wrapped(partial(backend.pad, data, request), array, request, out)

    def windows(self, array: Any, starts: Any, plan: Windows, fill: Fill, out: Any = None) -> Any:
        backend, data = self.data(array)
        request = self.for_data(Request(plan.geometry, fill), array)
        job = partial(backend.windows, data, starts, plan, request.fill)
        return self._wrapped(job, array, request, out)

    def _wrapped(self, job: Callable[..., Any], array: Any, request: Request, out: Any) -> Any:
        """Return the result of `job`, which works on the wrapped array and takes an `out`."""
        if out is None:
            return self.wrap(job(), array)
        if not self.owns(out):
            return self.into_bare(job, array, out)
        backend, data = self.data(array)
        target = self.unwrap(out)
        if self.convert(array, out) is array:
            job(target)
        else:  # pad first and convert afterwards, so that the fill is in the input's unit
            result = self.unwrap(self.convert(self.wrap(job(), array), out))
            backend.check_out(target, result, backend.shape(result), request)
            backend.write(target, result, request.geometry, backend.shape(data))
        return out

    def into_bare(self, job: Callable[..., Any], array: Any, out: Any) -> Any:
        """Let `job` write to an `out` that is a plain array, and warn about what is lost."""
        backend, data = self.data(array)
        backend.check_out_type(out, data)
        warn(f"out is not a {type(array).__name__}, so the result will not have {self.carries}")
        return job(out)

    def unpad(self, array: Any, slices: tuple[slice, ...]) -> Any:
        backend, data = self.data(array)
        return self.wrap(backend.unpad(data, slices), array)

    def fill_border(self, array: Any, request: Request) -> None:
        data = self.unwrap(array)
        inner(data).fill_border(data, self.for_data(request, array))

    def pad_batch(self, items: list[Any], request: BatchRequest) -> Results:
        first, arrays = next(item for item in items if self.owns(item)), []
        if request.out is not None:
            if not self.owns(request.out):
                warn(
                    f"out is not a {type(first).__name__}, "
                    f"so the batch will not have {self.carries}"
                )
            first = request.out if self.owns(request.out) else first
        for index, item in enumerate(items):
            try:
                if self.owns(item):
                    item = self.data(self.convert(item, first))[1]
                elif item is not None and (not isinstance(item, (list, tuple)) or item):
                    raise PadTypeError(f"it is a {type(item).__name__}, without {self.carries}")
            except PadError as error:
                raise about_item(index, error) from None
            arrays.append(item)
        backend, arrays = of_one_library(arrays)
        out = self.unwrap(request.out) if self.owns(request.out) else request.out
        bare = request._replace(fill=self.plain_argument(request.fill, first), out=out)
        batch, *rest = backend.pad_batch(arrays, bare)
        return self.wrap(batch, first) if out is None else request.out, *rest

    def pack(self, batch: Any, mask: Any) -> tuple[Any, Any]:
        backend, data = self.data(batch)
        values, offsets = backend.pack(data, mask)
        return self.wrap(values, batch), offsets

    def kind(self, array: Any) -> str:
        backend, data = self.data(array)
        return str(backend.kind(data))

    def sizes(self, values: Any, like: Any) -> Any:
        backend, data = self.data(like)
        return backend.sizes(values, data)
