"""Arrays that wrap another library's array, and add a unit or a mask to it."""

from functools import partial
from typing import Any

from tensorpad.backends.base import Backend
from tensorpad.core import foreign
from tensorpad.core.batch_plan import about_item
from tensorpad.core.errors import PadError, PadTypeError
from tensorpad.core.fills import map_leaves
from tensorpad.core.request import Request


def inner(data: Any) -> Any:
    """Return the back end of a wrapped array."""
    return foreign.reader_for(data)


class Wrapper(Backend):
    """Hands the wrapped array to its own back end, and wraps the result again."""

    def __init__(self, *types: type) -> None:
        super().__init__(None, types)

    def unwrap(self, array: Any) -> Any:
        """Return the wrapped array itself, so that writing to it changes `array`."""
        raise NotImplementedError

    def wrap(self, data: Any, like: Any) -> Any:
        raise NotImplementedError

    def convert(self, value: Any, like: Any) -> Any:
        """Return one of our arrays as `like` would hold it. A `PadError` says that it cannot."""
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

    def plain_argument(self, value: Any, array: Any) -> Any:
        def plain(leaf: Any) -> Any:
            return self.unwrap(self.convert(leaf, array)) if self.owns(leaf) else leaf

        return map_leaves(plain, value)

    def pad(self, array: Any, request: Request, out: Any = None) -> Any:
        backend, data = self.data(array)
        request = request.map_values(partial(self.plain_argument, array=array))
        if out is None:
            return self.wrap(backend.pad(data, request), array)
        self.check_out_type(out, array)
        target = self.unwrap(out)
        if self.convert(array, out) is array:
            backend.pad(data, request, target)
        else:  # the result is converted, so that the fill keeps its meaning
            result = self.unwrap(self.convert(self.wrap(backend.pad(data, request), array), out))
            backend.check_out(target, result, backend.shape(result), request)
            backend.write(target, result, request.geometry, backend.shape(data))
        return out

    def unpad(self, array: Any, slices: tuple[slice, ...]) -> Any:
        backend, data = self.data(array)
        return self.wrap(backend.unpad(data, slices), array)

    def fill_border(self, array: Any, request: Request) -> None:
        data = self.unwrap(array)
        inner(data).fill_border(data, request.map_values(partial(self.plain_argument, array=array)))

    def pad_batch(self, items: list[Any], fill: Any, options: tuple[Any, ...]) -> Any:
        first, arrays = next(item for item in items if self.owns(item)), []
        for index, item in enumerate(items):
            try:
                if self.owns(item):
                    item = self.data(self.convert(item, first))[1]
                elif not isinstance(item, (list, tuple)) or item:
                    raise PadTypeError(f"it is a {type(item).__name__}, without {self.carries}")
            except PadError as error:
                raise about_item(index, error) from None
            arrays.append(item)
        result = self.data(first)[0].pad_batch(arrays, self.plain_argument(fill, first), options)
        if isinstance(result, tuple):
            return self.wrap(result[0], first), result[1]
        return self.wrap(result, first)
