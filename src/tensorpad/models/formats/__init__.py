"""The table of file formats. A format's module is imported when a file needs it."""

import os
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import NamedTuple

from tensorpad.core.errors import PadError, PadTypeError, import_extra
from tensorpad.models.formats.base import Model


class _Format(NamedTuple):
    name: str  # also the name of its module here, and of its extra
    model_class: str
    suffixes: tuple[str, ...]
    folder_patterns: tuple[str, ...] = ()


_FORMATS = (
    _Format("onnx", "OnnxModel", (".onnx",)),
    _Format("tflite", "TfliteModel", (".tflite", ".lite")),
    _Format("mnn", "MnnModel", (".mnn",)),
    _Format("tensorflow", "TensorflowModel", (".pb", ".pbtxt"), ("saved_model.pb*",)),
    _Format("paddle", "PaddleModel", (".pdmodel", ".json"), ("*.pdmodel", "*.json")),
)


def open_model(path: str | os.PathLike[str]) -> Model:
    """Read the model in a file or folder."""
    if not isinstance(path, (str, os.PathLike)):
        raise PadTypeError(f"a model is given by its path, not as a {type(path).__name__}")
    path = Path(path)
    found = _folder_format(path) if path.is_dir() else _file_format(path)
    module = import_extra(f"{__name__}.{found.name}", found.name)
    with reading(path):
        model: Model = getattr(module, found.model_class)(path)
    return model


@contextmanager
def reading(path: Path) -> Iterator[None]:
    """Turn any exception that a parser raises on a damaged file into a `PadError`."""
    try:
        yield
    except PadError:
        raise
    except OSError as error:
        raise PadError(str(error)) from error
    except Exception as error:
        cause = f"{type(error).__name__}: {one_line(error)}"
        raise PadError(f"{path} is damaged or not a valid model ({cause})") from error


def one_line(error: BaseException) -> str:
    text = " ".join(str(error).split())
    return text if len(text) <= 300 else f"{text[:100]} ... {text[-200:]}"


def _folder_format(path: Path) -> _Format:
    for entry in _FORMATS:
        if any(any(path.glob(pattern)) for pattern in entry.folder_patterns):
            return entry
    raise PadError(f"{path} is a folder, and holds no SavedModel or Paddle model")


def _file_format(path: Path) -> _Format:
    if not path.is_file():
        raise PadError(f"{path} is not a file" if path.exists() else f"{path} does not exist")
    with reading(path), path.open("rb") as file:
        head = file.read(64)
    if not head:
        raise PadError(f"{path} is empty")
    if head.startswith(b"version https://git-lfs"):
        raise PadError(f"{path} is a Git LFS pointer, not the model; fetch it with 'git lfs pull'")
    by_name = next((entry for entry in _FORMATS if path.suffix.lower() in entry.suffixes), None)
    by_content = next((entry for entry in _FORMATS if entry.name == _sniff(head)), None)
    if by_content and (by_name is None or path.suffix == ".pb"):
        return by_content
    if by_name is None:
        suffixes = ", ".join(suffix for entry in _FORMATS for suffix in entry.suffixes)
        raise PadError(f"{path} is not in a known model format ({suffixes})")
    if head[4:8] == b"TFL3" and by_name is not by_content:
        raise PadError(f"{path} is a TFLite model, not {by_name.name}; give it the suffix .tflite")
    return by_name


def _sniff(head: bytes) -> str | None:
    if head[4:8] == b"TFL3":
        return "tflite"
    # Both ONNX and SavedModel begin with a version, which for a SavedModel is 1.
    return "onnx" if b"\x08\x03" <= head[:2] < b"\x08\x20" else None
