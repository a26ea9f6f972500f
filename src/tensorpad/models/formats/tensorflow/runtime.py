"""Run a model on TensorFlow, with optimizations off. TensorFlow is used only in the worker."""

import zlib
from collections.abc import Iterator
from pathlib import Path
from typing import Any, NamedTuple

import numpy as np

from tensorpad.core.errors import PadError
from tensorpad.models.formats.base import Feed, Runner
from tensorpad.models.formats.tensorflow.graph import Body, as_shape, attribute, node_name
from tensorpad.models.formats.tensorflow.library import dtype_name, import_tensorflow
from tensorpad.models.formats.tensorflow.storage import CHECKPOINT, FINGERPRINT, VARIABLES, Stored
from tensorpad.models.pads import Input, Shape
from tensorpad.models.worker import isolated


class _Entry(NamedTuple):
    tensor: str
    shape: Shape | None
    dtype: int


def inputs(stored: Stored) -> list[Input]:
    entries, outputs = _entry_points(stored)
    if not outputs and stored.folder is not None:
        entries = isolated(_function_entries, stored.folder)
    return [Input(name, each.shape, dtype_name(each.dtype)) for name, each in entries.items()]


def write_fingerprint(folder: Path) -> None:
    """Recompute the SavedModel's fingerprint: the hashes by which servers tell models apart."""
    import_tensorflow()
    from tensorflow.python.saved_model.pywrap_saved_model import fingerprinting

    (folder / FINGERPRINT).write_bytes(fingerprinting.CreateFingerprintDef(str(folder)))


def _served_graph(stored: Stored) -> Any:
    """Return the `MetaGraphDef` that is run."""
    return max(stored.meta_graphs, key=lambda meta: "serve" in meta.meta_info_def.tags)


def _entry_points(stored: Stored) -> tuple[dict[str, _Entry], list[str]]:
    """Return the inputs by name, and the tensors that are outputs."""
    if not stored.is_saved_model:
        return _ends(stored.proto)
    signatures = _served_graph(stored).signature_def
    keys = sorted(key for key in signatures if not key.startswith("__"))
    inputs, outputs, seen = {}, [], set()
    for key in keys:
        for name, info in sorted(signatures[key].inputs.items()):
            if info.name not in seen:
                seen.add(info.name)
                label = name if len(keys) == 1 else f"{key}.{name}"
                inputs[label] = _Entry(info.name, as_shape(info.tensor_shape), info.dtype)
        outputs += [info.name for _, info in sorted(signatures[key].outputs.items())]
    return inputs, outputs


def _ends(graph: Any) -> tuple[dict[str, _Entry], list[str]]:
    """Return a GraphDef's inputs and outputs.

    It declares no outputs, so take the unread nodes that depend on an input.
    """
    body = Body("", graph.node)
    inputs = {
        name: _Entry(f"{name}:0", body.recorded_shape(name), attribute(node, "dtype").type)
        for name, node in body.nodes.items()
        if node.op == "Placeholder"
    }
    pending, reached, ends = list(inputs or body.nodes), set(), []
    while pending:
        name = pending.pop()
        if name not in reached:
            reached.add(name)
            readers = [each for each in body.readers[name] if name in _data(body.nodes[each])]
            pending += readers
            ends += [] if readers or name in inputs else [name]
    unread = (name for name in body.nodes if not body.readers[name] and name not in inputs)
    # The rewritten Pad of an empty input is a constant, so there may be no such node.
    return inputs, sorted(ends or unread)


def _data(node: Any) -> Iterator[str]:
    return (node_name(each) for each in node.input if not each.startswith("^"))


def runner(source: Path | bytes) -> Runner:
    tf = import_tensorflow().compat.v1
    config = tf.ConfigProto(device_count={"GPU": 0}, allow_soft_placement=True)
    config.graph_options.rewrite_options.disable_meta_optimizer = True
    config.graph_options.optimizer_options.opt_level = tf.OptimizerOptions.L0
    session = tf.Session(graph=tf.Graph(), config=config)
    with session.graph.as_default():
        if isinstance(source, bytes):
            tf.import_graph_def(tf.GraphDef.FromString(source), name="")
            return lambda feed: [_as_text(session.run("y:0", {"x:0": feed["x"]}))]
        entries, names = _entry_points(stored := Stored(source))
        if names:
            _load(tf, session, stored)
    if not names and stored.folder is not None:
        return _function_runner(stored.folder)
    found = map(session.graph.as_graph_element, names)
    outputs = [tensor for each in found for tensor in getattr(each, "outputs", [each])]
    if not outputs:
        raise PadError("it has no outputs")
    named = {tensor.name: tensor for tensor in outputs}
    return lambda feed: session.run(named, {entries[name].tensor: feed[name] for name in feed})


def _as_text(array: Any) -> Any:
    """Strings are fed as `str`, and come back as `bytes`."""
    return np.frompyfunc(bytes.decode, 1, 1)(array) if array.dtype == object else array


def _load(tf: Any, session: Any, stored: Stored) -> None:
    from tensorflow.python.saved_model.loader_impl import SavedModelLoader

    if stored.folder is not None:
        loader = SavedModelLoader(str(stored.folder))
        for meta in loader.saved_model.meta_graphs:
            _seed(meta.graph_def)
            if not (stored.folder / f"{CHECKPOINT}.index").exists():  # nothing is to be restored
                meta.ClearField("saver_def")
        loader.load(session, _served_graph(stored).meta_info_def.tags, clear_devices=True)
        return
    graph = _served_graph(stored).graph_def if stored.is_saved_model else stored.proto
    _seed(graph)
    tf.import_graph_def(tf.GraphDef.FromString(graph.SerializeToString()), name="")
    # Without a checkpoint, make up weights. They are positive, since some may be variances.
    random, assignments = np.random.default_rng(0), []
    for variable in session.graph.get_operations():
        if variable.type in VARIABLES:
            sizes = [dim.size for dim in variable.get_attr("shape").dim]
            values = random.random(sizes, np.float32) / max(np.prod(sizes[:-1]), 1)
            values, (handle,) = tf.cast(values, variable.get_attr("dtype")), variable.outputs
            assignments.append(
                tf.raw_ops.AssignVariableOp(resource=handle, value=values)
                if variable.type == "VarHandleOp"
                else tf.assign(handle, values)
            )
    session.run(assignments)


def _seed(graph: Any) -> None:
    """Seed random nodes by their names, so that both models draw the same numbers."""
    from tensorflow.python.framework import op_def_registry

    for nodes in (graph.node, *(function.node_def for function in graph.library.function)):
        for node in nodes:
            definition = op_def_registry.get(node.op)
            if definition and any(entry.name == "seed2" for entry in definition.attr):
                node.attr["seed2"].i = zlib.crc32(node.name.encode()) + 1


def _functions(loaded: Any) -> Iterator[tuple[str, Any, list[Any]]]:
    """Yield the traces of a model's `tf.function`s, each with a name and its flat arguments."""
    nest = import_tensorflow().nest
    for name, member in sorted(vars(loaded).items()):
        for number, trace in enumerate(getattr(member, "concrete_functions", ())):
            yield f"{name}.{number}", trace, nest.flatten(trace.structured_input_signature)


def _function_entries(folder: Path) -> dict[str, _Entry]:
    tf = import_tensorflow()
    return {
        f"{name}.{index}": _Entry("", as_shape(spec.shape.as_proto()), spec.dtype.as_datatype_enum)
        for name, _, arguments in _functions(tf.saved_model.load(str(folder)))
        for index, spec in enumerate(arguments)
        if isinstance(spec, tf.TensorSpec)
    }


def _function_runner(folder: Path) -> Runner:
    """A SavedModel without signatures is used through the functions of its root object."""
    tf = import_tensorflow()
    tf.config.optimizer.set_experimental_options({"disable_meta_optimizer": True})
    loaded = tf.saved_model.load(str(folder))

    def run(feed: Feed) -> list[Any]:
        outputs: list[Any] = []
        for name, trace, arguments in _functions(loaded):
            flat = [feed.get(f"{name}.{index}", each) for index, each in enumerate(arguments)]
            args, kwargs = tf.nest.pack_sequence_as(trace.structured_input_signature, flat)
            outputs += filter(tf.is_tensor, tf.nest.flatten(trace(*args, **kwargs)))
        if not outputs:
            raise PadError("it has neither a signature nor a function to call")
        return [output.numpy() for output in outputs]

    return run
