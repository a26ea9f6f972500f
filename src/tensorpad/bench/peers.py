"""The same pad in other libraries (the peers). Their setup is done outside the timing."""

import importlib.util
import os
from collections.abc import Callable, Collection, Iterator, Mapping
from functools import partial
from typing import Any, NamedTuple, TypeAlias

import numpy as np
from numpy.typing import NDArray

from tensorpad import _native, pad
from tensorpad.bench.timing import Call, Prepared, race
from tensorpad.bench.workloads import Workload
from tensorpad.core.errors import PadError

Array: TypeAlias = NDArray[Any]
Calls: TypeAlias = Iterator[Prepared]
OURS, FLOOR = "tensorpad", "copy"
TORCH_MODES = {
    "constant": "constant",
    "reflect": "reflect",
    "edge": "replicate",
    "wrap": "circular",
}


def ready(call: Call) -> Prepared:
    return Prepared(lambda: None, call)


def _as_numpy_would(function: Callable[..., Any], array: Any, work: Workload) -> Call:
    keywords = {"constant_values": work.fill} if work.fill else {}
    return partial(function, array, work.widths, work.mode, **keywords)


def _numpy(array: Array, work: Workload, threads: int) -> Calls:
    yield ready(_as_numpy_would(np.pad, array, work))


def _torch(array: Array, work: Workload, threads: int) -> Calls:
    import torch

    mode = TORCH_MODES[work.mode]
    first = next(axis for axis, pair in enumerate(work.widths) if any(pair))
    flat = [width for pair in reversed(work.widths[first:]) for width in pair]
    tensor = torch.from_numpy(array if first else array[None])  # F.pad needs a batch axis
    call = partial(torch.nn.functional.pad, tensor, flat, mode, work.fill or None)
    for count in {1, threads}:
        yield Prepared(partial(torch.set_num_threads, count), call)


def _opencv(array: Array, work: Workload, threads: int) -> Calls:
    import cv2

    borders = {"edge": "REPLICATE", "reflect": "REFLECT_101", "symmetric": "REFLECT"}
    border = getattr(cv2, "BORDER_" + borders.get(work.mode, work.mode.upper()))
    image, widths = (
        (array, work.widths) if array.ndim > 1 else (array[None], ((0, 0), *work.widths))
    )
    if array.ndim <= 3:
        sides, colour = (*widths[0], *widths[1]), (work.fill,) * 4
        yield ready(partial(cv2.copyMakeBorder, image, *sides, border, None, colour))


def _onnxruntime(array: Array, work: Workload, threads: int) -> Calls:
    os.environ["ORT_DISABLE_TELEMETRY"] = "1"
    import onnxruntime
    from onnx import helper, numpy_helper

    kind = helper.np_dtype_to_tensor_dtype(array.dtype)
    source, result = (helper.make_tensor_value_info(name, kind, None) for name in ("in", "out"))
    constants = {
        "widths": np.array(work.widths, np.int64).ravel("F"),
        "fill": np.array(work.fill, array.dtype),
    }
    node = helper.make_node("Pad", ["in", *constants], ["out"], mode=work.mode)
    tensors = [numpy_helper.from_array(value, name) for name, value in constants.items()]
    graph = helper.make_graph([node], "pad", [source], [result], tensors)
    model = helper.make_model_gen_version(graph, opset_imports=[helper.make_opsetid("", 19)])
    options = onnxruntime.SessionOptions()
    options.log_severity_level = 4
    options.intra_op_num_threads = 1  # its Pad is serial, and idle threads would spin
    session = onnxruntime.InferenceSession(
        model.SerializeToString(), options, ["CPUExecutionProvider"]
    )
    yield ready(lambda: session.run(None, {"in": array})[0])


def _jax(array: Array, work: Workload, threads: int) -> Calls:
    import jax

    if threads > 1:  # JAX cannot be limited to one thread
        jax.config.update("jax_enable_x64", True)
        resident = jax.device_put(array, jax.devices("cpu")[0])
        compiled = jax.jit(lambda x: _as_numpy_would(jax.numpy.pad, x, work)())
        yield ready(lambda: compiled(resident).block_until_ready())


# For each peer: the modules that it needs, and a function that yields its ways to do a pad.
_PEERS = {
    "numpy": (["numpy"], _numpy),
    "torch": (["torch"], _torch),
    "opencv": (["cv2"], _opencv),
    "onnxruntime": (["onnx", "onnxruntime"], _onnxruntime),
    "jax": (["jax"], _jax),
}


def installed_peers() -> list[str]:
    return [
        name for name, (needs, _) in _PEERS.items() if all(map(importlib.util.find_spec, needs))
    ]


def _copies(size: int, threads: int) -> Calls:
    """Yield copies of `size` bytes: one by NumPy, and for large sizes a threaded one by PyTorch."""
    source, target = np.ones((2, size), np.uint8)
    yield ready(source.copy if size < 2**16 else partial(np.copyto, target, source))
    if threads > 1 and size >= 2**16 and importlib.util.find_spec("torch"):
        import torch

        call = partial(torch.from_numpy(target).copy_, torch.from_numpy(source))
        yield Prepared(partial(torch.set_num_threads, threads), call)


def _gives(call: Call, expected: Array) -> bool:
    return np.array_equal(np.asarray(call()).squeeze(), expected.squeeze())


def measure(work: Workload, peers: Collection[str], **timing: Any) -> dict[str, float]:
    """Return the seconds per call of tensorpad, a copy, and the `peers` that can do `work`."""
    array = work.make_input()
    expected = np.asarray(_as_numpy_would(np.pad, array, work)())
    calls = {name: partial(_PEERS[name][1], array, work) for name in peers}
    ours, size = _as_numpy_would(pad, array, work), (array.nbytes + expected.nbytes) // 2
    return race_beside(work.name, ours, expected, size, calls, **timing)


def race_beside(
    work: str,
    ours: Call,
    expected: Array,
    size: int,
    peers: Mapping[str, Callable[[int], Calls]],
    **timing: Any,
) -> dict[str, float]:
    """Time `ours`, a copy of `size` bytes, and the peers.

    A peer's time is that of its fastest call. Calls that do not return `expected` are left out.
    """
    if not _gives(ours, expected):
        raise PadError(f"tensorpad and NumPy disagree on {work}")
    threads = _native.settings()["threads"]
    calls = {OURS: [ready(ours)], FLOOR: list(_copies(size, threads))}
    for name, prepare in peers.items():
        try:
            calls[name] = [c for c in prepare(threads) if _gives(c.call, expected)]
        except Exception:  # peers raise many kinds of error for a mode or dtype that they lack
            continue
    times = race({f"{name} {i}": c for name in calls for i, c in enumerate(calls[name])}, **timing)
    return {
        name: min(times[f"{name} {i}"] for i in range(len(calls[name])))
        for name in calls
        if calls[name]
    }


def fastest_peer(times: dict[str, float]) -> str:
    return min(times.keys() - {OURS, FLOOR}, key=times.__getitem__)


class Comparison(NamedTuple):
    time_over_copy: float
    speed_up_over_numpy: float
    speed_up_over_fastest_peer: float


def compare(times: dict[str, float]) -> Comparison:
    """Return tensorpad's ratios to the others, from a result of `measure`."""
    ours = times[OURS]
    return Comparison(ours / times[FLOOR], times["numpy"] / ours, times[fastest_peer(times)] / ours)
