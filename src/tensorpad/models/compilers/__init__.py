"""The table of real compilers. Each has a module here and an extra, both with its name.

The module defines two functions. `version` loads the compiler. `place` compiles a model and returns
the number of partitions and the operators left on the CPU, or raises if compiling fails.
"""

import contextlib
import importlib
import tempfile
from pathlib import Path
from typing import Any

from tensorpad.models.compilers.placement import Placement
from tensorpad.models.worker import WorkerError, isolated

COMPILERS = {"qnn": ("onnx",), "vela": ("tflite",), "openvino": ("onnx",)}  # and their formats


def compiler_version(name: str) -> str:
    """Return the compiler's name and version. Raise `PadError` if it cannot be loaded."""
    with tempfile.TemporaryDirectory(prefix="tensorpad-") as folder:
        return str(isolated(_call, name, "version", folder))


def run_compiler(name: str, accelerator: str, model: Path, model_bytes: int) -> Placement:
    """Compile in the child process, and end that process afterwards: compilers keep state."""
    version = compiler_version(name)
    with tempfile.TemporaryDirectory(prefix="tensorpad-") as folder:
        call = (name, "place", folder, model.absolute(), accelerator)
        try:
            return Placement(version, *isolated(_call, *call, model_bytes=model_bytes, keep=False))
        except WorkerError as error:
            return Placement(version, error=str(error))


def _call(name: str, function: str, folder: str, *arguments: Any) -> Any:
    with contextlib.chdir(folder):  # compilers write files into the working directory
        return getattr(importlib.import_module(f"{__name__}.{name}"), function)(*arguments)
