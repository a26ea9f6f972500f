"""OpenVINO's front end and CPU plug-in, which take a whole model or none of it.

Its NPU compiler comes with the device's driver, and not in the wheel.
"""

import sys
from pathlib import Path
from typing import Any

from tensorpad.core.errors import import_extra
from tensorpad.models.compilers.placement import CpuOperator


def version() -> str:
    return f"OpenVINO {_load().__version__.split('-')[0]} (CPU plug-in)"


def place(model: Path, accelerator: str) -> tuple[int, tuple[CpuOperator, ...]]:
    _load().Core().compile_model(model, "CPU")
    return 1, ()


def _load() -> Any:
    modules: dict[str, Any] = sys.modules
    modules["openvino_telemetry"] = None  # blocks the import, so no usage data is sent
    return import_extra("openvino", "openvino")
