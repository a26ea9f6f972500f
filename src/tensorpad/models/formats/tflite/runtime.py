"""Runs on LiteRT. All of this is called in the child process."""

from collections.abc import Mapping
from pathlib import Path
from typing import Any

import numpy as np
from numpy.typing import NDArray

from tensorpad.models.formats.base import Feed, Runner


def runner(source: Path | bytes) -> Runner:
    """A feed holds the first subgraph's inputs in order, and other signatures' as KEY/NAME."""
    interpreter = _load(source)
    inputs = interpreter.get_input_details()
    names = unique_names([entry["name"] for entry in inputs])
    indices = {name: entry["index"] for name, entry in zip(names, inputs, strict=True)}
    signatures = interpreter.get_signature_list()

    def run(feed: Feed) -> dict[str, Any]:
        _invoke(interpreter, {index: feed[name] for name, index in indices.items()})
        ends = interpreter.get_output_details()
        values = [interpreter.get_tensor(entry["index"]) for entry in ends]
        outputs = dict(zip(unique_names([entry["name"] for entry in ends]), values, strict=True))
        for key, signature in signatures.items():
            given = {name: feed.get(f"{key}/{name}") for name in signature["inputs"]}
            if given and all(array is not None for array in given.values()):
                outputs[f"{key}/"] = interpreter.get_signature_runner(key)(**given)
        return outputs

    return run


def unique_names(names: list[str]) -> list[str]:
    return [
        name if name and names.count(name) == 1 else f"{name or 'input'}#{position}"
        for position, name in enumerate(names)
    ]


def on_zeros(source: bytes) -> NDArray[Any]:
    """Return the output of a model for which only the shapes of its inputs matter."""
    interpreter = _load(source)
    _invoke(interpreter, _zeros(interpreter, {}))
    output: NDArray[Any] = interpreter.get_tensor(interpreter.get_output_details()[0]["index"])
    return output


def shapes_for(path: Path, shapes: Mapping[int, tuple[int, ...]]) -> dict[int, tuple[int, ...]]:
    """Return the shape of each tensor of the first subgraph, given those of some inputs."""
    interpreter = _load(path)
    _invoke(interpreter, _zeros(interpreter, shapes))
    return {e["index"]: tuple(e["shape"].tolist()) for e in interpreter.get_tensor_details()}


def _load(source: Path | bytes) -> Any:
    from ai_edge_litert.interpreter import Interpreter, OpResolverType

    model = {"model_content": source} if isinstance(source, bytes) else {"model_path": str(source)}
    # The optimised kernels round differently for SAME and VALID padding, so they are used only if
    # the model has an operator without a reference kernel.
    try:
        return Interpreter(**model, experimental_op_resolver_type=OpResolverType.BUILTIN_REF)
    except ValueError:
        optimised = OpResolverType.BUILTIN_WITHOUT_DEFAULT_DELEGATES
        return Interpreter(**model, experimental_op_resolver_type=optimised)


def _zeros(interpreter: Any, shapes: Mapping[int, tuple[int, ...]]) -> dict[int, NDArray[Any]]:
    return {
        entry["index"]: np.zeros(shapes.get(entry["index"], entry["shape"]), entry["dtype"])
        for entry in interpreter.get_input_details()
    }


def _invoke(interpreter: Any, arrays: Mapping[int, NDArray[Any]]) -> None:
    for index, array in arrays.items():
        interpreter.resize_tensor_input(index, np.array(array.shape, np.int32))
    interpreter.allocate_tensors()
    for index, array in arrays.items():
        interpreter.set_tensor(index, array.astype(bytes) if array.dtype.kind in "OU" else array)
    interpreter.invoke()
