"""Write real models into a folder: two from the model hub, and exports in three precisions.

usage: real_models.py FOLDER
"""

import shutil
import sys
from pathlib import Path

import onnx
import torch
from huggingface_hub import hf_hub_download
from onnxruntime.quantization import CalibrationDataReader, quantize
from onnxruntime.quantization.execution_providers.qnn import get_qnn_qdq_config
from onnxruntime.transformers.float16 import convert_float_to_float16
from torch import nn
from transformers import EncodecConfig, EncodecModel

HUB = {
    "piper": ("rhasspy/piper-voices", "en/en_US/ljspeech/medium/en_US-ljspeech-medium.onnx"),
    "kokoro": ("onnx-community/Kokoro-82M-v1.0-ONNX", "onnx/model.onnx"),
}


def convolutions(mode):
    layers = [nn.Conv2d(8, 8, 3, padding=1, padding_mode=mode) for _ in range(3)]
    return nn.Sequential(layers[0], nn.ReLU(), layers[1], nn.ReLU(), layers[2])


def encodec():
    """Its encoder computes each Pad's widths from the length, with a division in floats."""
    sizes = {"hidden_size": 16, "num_filters": 4, "codebook_dim": 16, "num_lstm_layers": 1}
    layers = EncodecModel(EncodecConfig(**sizes, upsampling_ratios=[4, 2])).encoder.layers
    return nn.Sequential(*(layer for layer in layers if "LSTM" not in type(layer).__name__))


class OneFeed(CalibrationDataReader):
    def __init__(self, x):
        self.feeds = iter([{"x": x.numpy()}])

    def get_next(self):
        return next(self.feeds, None)


def export(network, shape, dynamo, stem):
    x, path = torch.randn(shape), f"{stem}.float32.onnx"
    options = {"input_names": ["x"], "dynamo": dynamo, "external_data": False}
    torch.onnx.export(network.eval(), (x,), path, opset_version=19, verbose=False, **options)
    half = convert_float_to_float16(onnx.load(path), keep_io_types=True, disable_shape_infer=True)
    onnx.save(half, f"{stem}.float16.onnx")
    quantize(path, f"{stem}.qdq.onnx", get_qnn_qdq_config(path, OneFeed(x)))


if __name__ == "__main__":
    folder = Path(sys.argv[1])
    torch.manual_seed(0)
    for name, source in HUB.items():
        shutil.copyfile(hf_hub_download(*source), folder / f"{name}.onnx")
    export(convolutions("circular"), (1, 8, 16, 16), True, folder / "circular")
    export(convolutions("reflect"), (1, 8, 16, 16), False, folder / "reflect")
    export(encodec(), (1, 1, 801), False, folder / "encodec")
