"""Calls into TensorFlow, which is only ever imported in the worker process.

That keeps TensorFlow's log lines and crashes out of the command. The worker needs TensorFlow
anyway, so it also saves importing it twice, which takes seconds.
"""

import math
import os
import sys
from functools import cache
from typing import Any

from google.protobuf import descriptor_pb2, message_factory
from numpy.typing import NDArray

from tensorpad.core.errors import import_extra
from tensorpad.models.worker import isolated

_MOST_VALUES = 512  # two widths for each of TensorFlow's 254 axes


def import_tensorflow() -> Any:
    os.environ["TF_ENABLE_ONEDNN_OPTS"] = "0"  # its rewrites of the graph change rounding
    return import_extra("tensorflow", "tensorflow")


@cache
def message_type(name: str) -> Any:
    """Return the class of a message in TensorFlow's schema."""
    return _message_types()[f"tensorflow.{name}"]


@cache
def _message_types() -> Any:
    schema = _schema() if "tensorflow" in sys.modules else isolated(_schema)
    files = [descriptor_pb2.FileDescriptorProto.FromString(file) for file in schema]
    return message_factory.GetMessages(files)


@cache
def dtype_name(code: int) -> str:
    return isolated(_dtype_name, code)


def read_tensor(tensor: Any) -> NDArray[Any] | None:
    """Return the values of a `TensorProto`, unless there are too many for widths or a fill."""
    sizes = [dim.size for dim in tensor.tensor_shape.dim]
    if not all(0 <= size <= _MOST_VALUES for size in (*sizes, math.prod(sizes))):
        return None
    return _read_cached(tensor.SerializeToString())


@cache
def _read_cached(tensor: bytes) -> NDArray[Any]:
    return isolated(_read, tensor)


def scalar_tensor(value: Any, code: int) -> Any:
    """Return a `TensorProto` of one value. Given a shape, it repeats that value throughout."""
    return message_type("TensorProto").FromString(isolated(_write, value, code))


# The rest runs in the worker.


def _schema() -> list[bytes]:
    import_tensorflow()
    from tensorflow.core.protobuf import saved_model_pb2

    files, pending = {}, [saved_model_pb2.DESCRIPTOR]
    while pending:
        file = pending.pop()
        files[file.name] = file.serialized_pb
        pending += file.dependencies
    return list(files.values())


def _dtype_name(code: int) -> str:
    name: str = import_tensorflow().as_dtype(code).base_dtype.name
    return "object" if name == "string" else name


def _read(tensor: bytes) -> NDArray[Any]:
    tf = import_tensorflow()
    values: NDArray[Any] = tf.make_ndarray(tf.make_tensor_proto(0).FromString(tensor))
    return values


def _write(value: Any, code: int) -> bytes:
    tf = import_tensorflow()
    stored = tf.as_dtype(code).as_numpy_dtype(value)
    return bytes(tf.make_tensor_proto(stored, code).SerializeToString())
