"""Write small models with TensorFlow's own TFLite converter. Those beside this file are from 2.22.

usage: convert.py FOLDER STORAGE...     where a storage is float32, float16, hybrid or int8
"""

import sys
from pathlib import Path

import numpy as np
import tensorflow as tf

WIDTHS = [[0, 0], [2, 1], [1, 2], [0, 0]]
RANDOM = np.random.default_rng(0)


def gathered(mode):
    def pad(x):
        for axis in (1, 2):
            x = tf.gather(x, np.pad(np.arange(x.shape[axis]), WIDTHS[axis], mode), axis=axis)
        return x

    return pad


PADDINGS = {
    "constant.zero": lambda x: tf.pad(x, WIDTHS),
    "constant.fill": lambda x: tf.pad(x, WIDTHS, constant_values=0.75),
    "reflect": lambda x: tf.pad(x, WIDTHS, "REFLECT"),
    "symmetric": lambda x: tf.pad(x, WIDTHS, "SYMMETRIC"),
    "edge.gather": gathered("edge"),
    "wrap.gather": gathered("wrap"),
    "reflect.sliced": lambda x: tf.concat([x[:, 2:0:-1], x, x[:, -2:-4:-1]], 1),
    "reflect.ellipsis": lambda x: tf.concat([x[..., 2:0:-1, :], x, x[..., -2:-4:-1, :]], -2),
    "symmetric.reversed": lambda x: tf.concat(
        [tf.reverse(x[:, :, :2], [2]), x, tf.reverse(x, [2])[:, :, :3]], 2
    ),
}


def convert(pad, storage):
    depth = 16 if storage == "hybrid" else 3  # small weights stay float
    weights = RANDOM.standard_normal((2, 3, 3, depth, depth), np.float32) / 12

    @tf.function(input_signature=[tf.TensorSpec([None, 10, 9, depth], name="image")])
    def network(x):
        return tf.nn.conv2d(pad(tf.nn.conv2d(x, weights[0], 1, "VALID")), weights[1], 1, "VALID")

    module = tf.Module()
    module.network = network
    converter = tf.lite.TFLiteConverter.from_concrete_functions(
        [network.get_concrete_function()], module
    )
    if storage != "float32":
        converter.optimizations = [tf.lite.Optimize.DEFAULT]
    if storage == "float16":
        converter.target_spec.supported_types = [tf.float16]
    if storage == "int8":
        samples = RANDOM.standard_normal((4, 1, 1, 10, 9, depth), np.float32)
        converter.representative_dataset = lambda: map(list, samples)
        converter.inference_input_type = converter.inference_output_type = tf.int8
    return converter.convert()


if __name__ == "__main__":
    for name, pad in PADDINGS.items():
        for storage in sys.argv[2:]:
            Path(sys.argv[1], f"{name}.{storage}.tflite").write_bytes(convert(pad, storage))
