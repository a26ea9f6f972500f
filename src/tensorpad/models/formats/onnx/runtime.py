"""Run a model on onnxruntime, with optimizations off and random operators seeded."""

import zlib
from collections.abc import Iterable, Iterator
from pathlib import Path
from typing import Any, NamedTuple

import numpy as np
import onnx
from onnx import numpy_helper
from onnx.helper import make_attribute

from tensorpad.core.errors import import_extra
from tensorpad.models.formats.base import Feed, Runner
from tensorpad.models.formats.onnx.static_info import HALVES, Fact, dtype_of
from tensorpad.models.formats.onnx.storage import OnnxFile

_RANDOM = frozenset(
    [
        "RandomNormal",
        "RandomNormalLike",
        "RandomUniform",
        "RandomUniformLike",
        "Multinomial",
        "Bernoulli",
    ]
)


class Widened(NamedTuple):
    """A model that is to run with float32 in the place of 16-bit floats."""

    path: Path


def runner(source: Path | bytes | Widened) -> Runner:
    """The CPU has hardly any bfloat16 kernels, so that type always runs as float32."""
    path = source.path if isinstance(source, Widened) else source
    file = OnnxFile(path) if isinstance(path, Path) else None
    model = file.model if file else onnx.ModelProto.FromString(path)
    types = {getattr(message, field) for message, field in _type_fields(model)}
    declared = {info.name: info.type.tensor_type.elem_type for info in model.graph.output}
    widens = isinstance(source, Widened) or onnx.TensorProto.BFLOAT16 in types
    if widens:
        session = _session(_widened(onnx.load(path) if isinstance(path, Path) else model))
    else:
        session = _session(path if file is None else _prepared(file, path), path)
    names = [output.name for output in session.get_outputs()]

    def run(feed: Feed) -> dict[str, Any]:
        if widens:
            feed = {k: v.astype("f") if "float16" in v.dtype.name else v for k, v in feed.items()}
        return {
            name: value.astype(dtype_of(declared[name])) if declared[name] in HALVES else value
            for name, value in zip(names, session.run(None, feed), strict=True)
        }

    return run


def output_facts(model: bytes) -> dict[str, Fact]:
    """Return what onnxruntime infers for the outputs. It shows an unknown rank as rank 0."""
    return {
        output.name: Fact(
            getattr(onnx.TensorProto, output.type.removeprefix("tensor(")[:-1].upper(), 0),
            tuple(size if isinstance(size, int) else None for size in output.shape) or None,
        )
        for output in _session(model).get_outputs()
    }


def _session(model: Path | bytes, origin: Path | bytes = b"") -> Any:
    ort = import_extra("onnxruntime", "onnx")
    options = ort.SessionOptions()
    options.graph_optimization_level = ort.GraphOptimizationLevel.ORT_DISABLE_ALL
    options.log_severity_level = 4
    options.enable_cpu_mem_arena = False
    # Memory reuse trusts the names of dynamic sizes, which exporters get wrong.
    options.enable_mem_reuse = False
    options.add_session_config_entry("session.intra_op.allow_spinning", "0")
    if isinstance(origin, bytes):
        options.intra_op_num_threads = 1
    elif isinstance(model, bytes):
        key = "session.model_external_initializers_file_folder_path"
        options.add_session_config_entry(key, str(origin.absolute().parent))
    return ort.InferenceSession(model, options, providers=["CPUExecutionProvider"])


def _prepared(file: OnnxFile, path: Path | bytes) -> Path | bytes:
    # onnxruntime's shape inference fails on widths that lie in another file.
    return file.serialize() if file.inline_small() + _seed_all(file.model) else path


def _widened(model: onnx.ModelProto) -> bytes:
    for message, field in _type_fields(model):
        if getattr(message, field) not in HALVES:
            continue
        if isinstance(message, onnx.TensorProto):
            values = numpy_helper.to_array(message).astype(np.float32)
            message.CopyFrom(numpy_helper.from_array(values, message.name))
        else:
            setattr(message, field, onnx.TensorProto.FLOAT)
    _seed_all(model)
    return bytes(model.SerializeToString())


def _type_fields(message: Any) -> Iterator[tuple[Any, str]]:
    """Yield each message that names an element type, and the field in which it does."""
    if isinstance(message, onnx.TensorProto):
        yield message, "data_type"
    elif isinstance(message, onnx.TypeProto.Tensor):
        yield message, "elem_type"
    elif isinstance(message, onnx.AttributeProto) and message.name in ("to", "dtype"):
        yield message, "i"
    else:
        for field, value in message.ListFields():
            if field.message_type:
                for each in [value] if hasattr(value, "ListFields") else value:
                    yield from _type_fields(each)


def _seed_all(model: onnx.ModelProto) -> int:
    return sum(_seed(body.node) for body in (model.graph, *model.functions))


def _seed(nodes: Iterable[onnx.NodeProto]) -> int:
    """Give each random node a seed, and return how many needed one.

    onnxruntime's default seed depends on the node's position, which a rewrite changes.
    """
    count = 0
    for node in nodes:
        may_train = node.op_type == "Dropout" and len(node.input) == 3
        is_seeded = any(entry.name == "seed" for entry in node.attribute)
        if (node.op_type in _RANDOM or may_train) and not is_seeded:
            seed = zlib.crc32(node.output[0].encode()) & 0xFFFFFF
            node.attribute.append(make_attribute("seed", seed if may_train else float(seed)))
            count += 1
        count += sum(_seed(entry.g.node) for entry in node.attribute if entry.type == entry.GRAPH)
    return count
