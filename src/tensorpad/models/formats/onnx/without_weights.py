"""A large ONNX file without its weights, so that looking at its Pads does not read them."""

from collections.abc import Iterator, Sequence
from typing import NamedTuple

_GRAPH, _INITIALIZER, _RAW_DATA = 7, 5, 9  # fields of ModelProto, GraphProto and TensorProto
_LARGE = 1 << 17
_FIXED_SIZES = {1: 8, 5: 4}  # by wire type


class _Field(NamedTuple):
    """A field of protobuf's wire format that has a length."""

    number: int
    start: int
    content: int
    end: int


def without_weights(data: memoryview) -> tuple[bytes | memoryview, dict[int, range]]:
    """Return the model with large `raw_data` fields removed, and the byte range of each.

    The ranges are keyed by initializer index. Raises `LookupError` if the file is malformed.
    """
    fields = list(_fields(data, 0, len(data)))
    graphs = [field for field in fields if field.number == _GRAPH]
    if len(graphs) != 1:
        return data, {}
    (graph,) = graphs
    pieces: list[bytes | memoryview] = []
    omitted, copied = {}, graph.content
    tensors = (f for f in _fields(data, graph.content, graph.end) if f.number == _INITIALIZER)
    for index, tensor in enumerate(tensors):
        if tensor.end - tensor.content < _LARGE:
            continue
        raw = next((f for f in _fields(data, *tensor[2:]) if f.number == _RAW_DATA), None)
        if raw:
            rest = [data[tensor.content : raw.start], data[raw.end : tensor.end]]
            pieces += [data[copied : tensor.start], *_encoded(_INITIALIZER, rest)]
            omitted[index], copied = range(raw.content, raw.end), tensor.end
    if not omitted:
        return data, {}
    body = _encoded(_GRAPH, [*pieces, data[copied : graph.end]])
    return b"".join([data[: graph.start], *body, data[graph.end :]]), omitted


def _fields(data: memoryview, position: int, stop: int) -> Iterator[_Field]:
    while position < stop:
        tag, body = _varint(data, position)
        if tag & 7 == 2:
            length, body = _varint(data, body)
            end = body + length
        else:
            end = _varint(data, body)[1] if tag & 7 == 0 else body + _FIXED_SIZES[tag & 7]
        if end > stop or tag < 8:
            raise IndexError(position)
        if tag & 7 == 2:
            yield _Field(tag >> 3, position, body, end)
        position = end


def _varint(data: memoryview, position: int) -> tuple[int, int]:
    value = 0
    for shift in range(0, 70, 7):
        byte = data[position]
        value, position = value | (byte & 0x7F) << shift, position + 1
        if byte < 0x80:
            return value, position
    raise IndexError(position)


def _encoded(number: int, content: Sequence[bytes | memoryview]) -> list[bytes | memoryview]:
    header, length = bytearray([number << 3 | 2]), sum(map(len, content))
    while length >= 0x80:
        header.append(length & 0x7F | 0x80)
        length >>= 7
    return [bytes([*header, length]), *content]
