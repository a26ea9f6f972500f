"""ONNX files, and the files beside them that hold their weights."""

import math
import mmap
import os
import re
from collections.abc import Iterable, Iterator
from pathlib import Path
from typing import BinaryIO, NamedTuple

import onnx
from google.protobuf.message import DecodeError, EncodeError
from onnx import numpy_helper

from tensorpad.core.errors import PadError
from tensorpad.models.formats.onnx.graph import MAX_DEPTH
from tensorpad.models.formats.onnx.static_info import Array, dtype_of
from tensorpad.models.formats.onnx.without_weights import without_weights

_ALIGNMENT = 4096  # so that runtimes can map the larger tensors
_BLOCK = 1 << 24
_SMALL = 256
_LARGE_FILE = 1 << 20


class _Span(NamedTuple):
    file: Path
    offset: int
    length: int


def _read(path: Path) -> tuple[bytes | memoryview, dict[int, range]]:
    """Map only a large file: Windows lets no one write to a file while it is mapped."""
    if path.stat().st_size <= _LARGE_FILE:
        return path.read_bytes(), {}
    with path.open("rb") as file:
        return without_weights(memoryview(mmap.mmap(file.fileno(), 0, access=mmap.ACCESS_READ)))


def _parse(path: Path) -> tuple[onnx.ModelProto, dict[int, range]]:
    model = onnx.ModelProto()
    omitted: dict[int, range] = {}
    try:
        content, omitted = _read(path)
        model.ParseFromString(content)
    except (DecodeError, LookupError) as error:
        if re.search("depth|nesting", str(error), re.I):  # protobuf's parsers word it differently
            raise PadError(f"subgraphs are nested more than {MAX_DEPTH} deep") from error
        model.Clear()
    if not model.HasField("graph") or not model.opset_import:
        raise PadError(f"{path} is truncated, or is not an ONNX model")
    return model, omitted


class OnnxFile:
    """A model whose weights stay on disk, in its own file or in others, until they are needed."""

    def __init__(self, path: Path) -> None:
        self.model, omitted = _parse(path)
        self._folder, initializers = path.parent, self.model.graph.initializer
        self._omitted = [
            (initializers[i], _Span(path, r.start, len(r))) for i, r in omitted.items()
        ]
        self._sizes: dict[Path, int] = {}
        for tensor in self._external():
            self._span(tensor)

    @property
    def weights_files(self) -> list[Path]:
        return list(self._sizes)

    def read(self, tensor: onnx.TensorProto) -> Array:
        """Return the values of a small tensor."""
        if tensor.data_location == tensor.EXTERNAL:
            raw = self._bytes(tensor)
            tensor = onnx.TensorProto(dims=tensor.dims, data_type=tensor.data_type, raw_data=raw)
        return numpy_helper.to_array(tensor)

    def inline_small(self) -> int:
        """Move the small tensors into the model, and return how many there were."""
        small = [tensor for tensor in self._external() if self._span(tensor).length <= _SMALL]
        for tensor in small:
            tensor.raw_data = self._bytes(tensor)
            tensor.ClearField("data_location")
            tensor.ClearField("external_data")
        return len(small)

    def serialize(self) -> bytes:
        for tensor, (path, offset, length) in self._omitted:
            with path.open("rb") as file:
                file.seek(offset)
                tensor.raw_data = file.read(length)
        try:
            return bytes(self.model.SerializeToString())
        except (EncodeError, ValueError) as error:
            raise PadError("the result is over 2 GB: save the weights as external data") from error

    def save(self, path: Path) -> None:
        self._copy_weights(path.with_name(f"{path.name}.data"))
        path.write_bytes(self.serialize())

    def _copy_weights(self, path: Path) -> None:
        """Copy all that the model still uses into one file, and make the model refer to that."""
        tensors = [(tensor, self._span(tensor)) for tensor in self._external()]
        if not tensors:
            return
        offsets: dict[_Span, int] = {}
        with path.open("wb") as file:
            for tensor, span in tensors:
                if span not in offsets:
                    file.write(bytes(-file.tell() % (_ALIGNMENT if span.length > 1 << 16 else 64)))
                    offsets[span] = file.tell()
                    _copy(span, file)
                del tensor.external_data[:]
                entries = {"location": path.name, "offset": offsets[span], "length": span.length}
                for key, value in entries.items():
                    tensor.external_data.add(key=key, value=str(value))

    def _bytes(self, tensor: onnx.TensorProto) -> bytes:
        path, offset, length = self._span(tensor)
        with path.open("rb") as file:
            file.seek(offset)
            return file.read(min(length, _BLOCK))

    def _external(self) -> Iterator[onnx.TensorProto]:
        model = self.model
        graphs = [model.graph]
        for training in model.training_info:
            graphs += [training.initialization, training.algorithm]
        sources = [*map(_graph_tensors, graphs), *(_node_tensors(f.node) for f in model.functions)]
        for source in sources:
            yield from (tensor for tensor in source if tensor.data_location == tensor.EXTERNAL)

    def _span(self, tensor: onnx.TensorProto) -> _Span:
        entries = {entry.key: entry.value for entry in tensor.external_data}
        location = Path(os.path.normpath(entries.get("location", "")))
        if location.anchor or ".." in location.parts:
            raise PadError(f"the weights file {location} lies outside the model's folder")
        path = self._folder / location
        if path not in self._sizes:
            self._sizes[path] = _size_of_weights(path)
        offset = int(entries.get("offset", 0))
        rest = self._sizes[path] - offset
        length = int(entries.get("length", 0)) or _byte_length(tensor)
        if offset < 0 or not 0 <= length <= rest:
            raise PadError(f"the weights file {path} is truncated: {tensor.name} lies past its end")
        return _Span(path, offset, length)


def _byte_length(tensor: onnx.TensorProto) -> int:
    dtype = dtype_of(tensor.data_type)
    packed = re.match(r"(?:u?int|float)([246])(?!\d)", dtype.name)
    return -(-math.prod(tensor.dims) * (int(packed[1]) if packed else 8 * dtype.itemsize) // 8)


def _size_of_weights(path: Path) -> int:
    if not path.is_file():
        raise PadError(f"the weights file {path} is missing")
    with path.open("rb") as file:
        if file.read(23) == b"version https://git-lfs":
            raise PadError(f"{path} is a Git LFS pointer; fetch the weights with 'git lfs pull'")
    return path.stat().st_size


def _copy(span: _Span, destination: BinaryIO) -> None:
    with span.file.open("rb") as source:
        source.seek(span.offset)
        for start in range(0, span.length, _BLOCK):
            destination.write(source.read(min(_BLOCK, span.length - start)))


def _graph_tensors(graph: onnx.GraphProto) -> Iterator[onnx.TensorProto]:
    yield from graph.initializer
    for sparse in graph.sparse_initializer:
        yield from (sparse.values, sparse.indices)
    yield from _node_tensors(graph.node)


def _node_tensors(nodes: Iterable[onnx.NodeProto]) -> Iterator[onnx.TensorProto]:
    for node in nodes:
        for entry in node.attribute:
            if entry.type in (entry.TENSOR, entry.TENSORS):
                yield from (entry.t, *entry.tensors)
            elif entry.type in (entry.SPARSE_TENSOR, entry.SPARSE_TENSORS):
                for sparse in (entry.sparse_tensor, *entry.sparse_tensors):
                    yield from (sparse.values, sparse.indices)
            elif entry.type in (entry.GRAPH, entry.GRAPHS):
                for graph in (entry.g, *entry.graphs):
                    yield from _graph_tensors(graph)
