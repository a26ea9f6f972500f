"""A model on onnxruntime, with nothing optimized and nothing left to chance."""

import zlib
from collections.abc import Iterable
from pathlib import Path
from typing import Any

import onnx
from onnx.helper import make_attribute

from tensorpad.core.errors import import_extra
from tensorpad.models.formats.base import Runner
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


def runner(source: Path | bytes) -> Runner:
    ort = import_extra("onnxruntime", "onnx")
    options = ort.SessionOptions()
    options.graph_optimization_level = ort.GraphOptimizationLevel.ORT_DISABLE_ALL
    options.log_severity_level = 4
    options.enable_cpu_mem_arena = False
    options.enable_mem_reuse = False  # it believes the names of sizes, which exporters get wrong
    options.add_session_config_entry("session.intra_op.allow_spinning", "0")
    model: str | bytes
    if isinstance(source, bytes):
        model, options.intra_op_num_threads = source, 1
    else:
        model = _prepared(source, options)
    session = ort.InferenceSession(model, options, providers=["CPUExecutionProvider"])
    return lambda feed: session.run(None, feed)


def _prepared(path: Path, options: Any) -> str | bytes:
    file = OnnxFile(path)
    # onnxruntime's shape inference fails on widths that lie in another file.
    inlined = file.inline_small()
    if not inlined + sum(_seed(body.node) for body in (file.model.graph, *file.model.functions)):
        return str(path)
    key = "session.model_external_initializers_file_folder_path"
    options.add_session_config_entry(key, str(path.absolute().parent))
    return file.serialize()


def _seed(nodes: Iterable[onnx.NodeProto]) -> int:
    """onnxruntime seeds a random node by its position, which a rewrite shifts."""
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
