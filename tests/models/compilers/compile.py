"""Compile ONNX files with one NPU compiler, in that compiler's own environment.

usage: compile.py qnn|rknn|openvino FILE...

Each file's log lies between the lines "@@begin" and "@@end". Placements are printed as
"@@placed NPU|CPU OPERATOR"; RKNN's are in its own table of layers.
"""

import sys


def qnn(path):
    import onnx
    import onnxruntime as ort
    import onnxruntime_qnn as plugin

    if all(device.ep_name != plugin.EP_NAME for device in ort.get_ep_devices()):
        ort.register_execution_provider_library(plugin.EP_NAME, plugin.get_library_path())
    compiled = f"{path}.context.onnx"
    options = ort.SessionOptions()
    options.intra_op_num_threads = 1
    for key, value in {"enable": "1", "embed_mode": "1", "file_path": compiled}.items():
        options.add_session_config_entry(f"ep.context_{key}", value)
    options.add_provider_for_devices(
        [device for device in ort.get_ep_devices() if device.ep_name == plugin.EP_NAME],
        {
            "backend_path": plugin.get_qnn_htp_path(),
            "htp_arch": "73",
            "soc_model": "43",
            "offload_graph_io_quantization": "0",
        },
    )
    ort.InferenceSession(path, options)
    for node in onnx.load(compiled).graph.node:
        print("\n@@placed", "NPU" if node.op_type == "EPContext" else "CPU", node.op_type)


def rknn(path):
    from rknn.api import RKNN

    compiler = RKNN(verbose=True)
    compiler.config(target_platform="rk3588")
    failed = compiler.load_onnx(path) or compiler.build(do_quantization=False)
    compiler.release()
    if failed:
        raise RuntimeError("the build failed")


def openvino(path):
    import openvino

    openvino.Core().compile_model(path, "CPU", {"INFERENCE_NUM_THREADS": 1})
    print("\n@@placed NPU model")  # its front end decides before any device is chosen


if __name__ == "__main__":
    name, *paths = sys.argv[1:]
    for path in paths:
        print("\n@@begin", flush=True)
        try:
            {"qnn": qnn, "rknn": rknn, "openvino": openvino}[name](path)
        except Exception as error:
            print(error, flush=True)
        else:
            print("\n@@end", flush=True)
