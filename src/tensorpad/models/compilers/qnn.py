"""Qualcomm's HTP compiler, through onnxruntime's QNN provider. It needs no device."""

from pathlib import Path
from typing import Any

from tensorpad.core.errors import import_extra
from tensorpad.models.compilers.placement import CpuOperator


def version() -> str:
    return f"onnxruntime-qnn {import_extra('onnxruntime_qnn', 'qnn').__version__}"


def place(model: Path, accelerator: str) -> tuple[int, tuple[CpuOperator, ...]]:
    """`accelerator` is Qualcomm's number for the chip: 43 is the SM8550, with HTP v73."""
    plugin = import_extra("onnxruntime_qnn", "qnn")
    ort = import_extra("onnxruntime", "qnn")
    ort.register_execution_provider_library(plugin.EP_NAME, plugin.get_library_path())
    options = ort.SessionOptions()
    options.add_session_config_entry("session.record_ep_graph_assignment_info", "1")
    options.add_provider_for_devices(
        [device for device in ort.get_ep_devices() if device.ep_name == plugin.EP_NAME],
        {
            "backend_path": plugin.get_qnn_htp_path(),
            "soc_model": accelerator or "43",
            "offload_graph_io_quantization": "0",
        },
    )
    # With fallback, onnxruntime would only print a failure and run the whole model on the CPU.
    session = ort.InferenceSession(_with_names(model, options), options, enable_fallback=False)
    pieces = session.get_provider_graph_assignment_info()
    others = [piece for piece in pieces if piece.ep_name != plugin.EP_NAME]
    on_cpu = (CpuOperator(node.op_type, node.name) for each in others for node in each.get_nodes())
    return len(pieces) - len(others), tuple(on_cpu)


def _with_names(model: Path, options: Any) -> Path | bytes:
    """Give each unnamed node its output's name, as our reports do. Placements use node names."""
    file = import_extra("tensorpad.models.formats.onnx.storage", "qnn").OnnxFile(model)
    nodes = file.model.graph.node
    taken = {node.name for node in nodes}
    if "" not in taken:
        return model
    for node in nodes:
        if not node.name and node.output and node.output[0] not in taken:
            node.name = node.output[0]
    key = "session.model_external_initializers_file_folder_path"
    options.add_session_config_entry(key, str(model.parent))
    return bytes(file.serialize())
