"""The table of real compilers. Each has an extra of its name, and a module here.

That defines `version`, which loads the compiler, and `place`, which raises if compiling fails.
"""

import contextlib
import importlib
import tempfile
from pathlib import Path
from typing import Any

from tensorpad.models.compilers.placement import Placement
from tensorpad.models.worker import WorkerError, isolated

COMPILERS = {"qnn": ("onnx",), "vela": ("tflite",), "openvino": ("onnx",)}  # with their formats


def compiler_version(name: str) -> str:
    """Raise a `PadError` if the compiler is not installed, or cannot be loaded."""
    with tempfile.TemporaryDirectory(prefix="tensorpad-") as folder:
        return str(isolated(_call, name, "version", folder))


def run_compiler(name: str, accelerator: str, model: Path, model_bytes: int) -> Placement:
    """Compile in the child process, which is not used again: compilers keep state."""
    version = compiler_version(name)
    with tempfile.TemporaryDirectory(prefix="tensorpad-") as folder:
        call = (name, "place", folder, model.absolute(), accelerator)
        try:
            return Placement(version, *isolated(_call, *call, model_bytes=model_bytes, keep=False))
        except WorkerError as error:
            return Placement(version, error=str(error))


def _call(name: str, function: str, folder: str, *arguments: Any) -> Any:
    with contextlib.chdir(folder):  # whatever a compiler writes goes there
        return getattr(importlib.import_module(f"{__name__}.{name}"), function)(*arguments)
