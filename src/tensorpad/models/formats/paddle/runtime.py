"""A program on Paddle's inference engine, with nothing optimized. This runs in the worker."""

import tempfile
from pathlib import Path
from typing import Any

from tensorpad.core.errors import PadError, import_extra
from tensorpad.models.formats.base import Feed, Runner
from tensorpad.models.formats.paddle import storage
from tensorpad.models.formats.paddle.program import Program, Type


def runner(source: Path | tuple[str, bytes]) -> Runner:
    """`source` is a model, or the suffix and contents of a program without weights."""
    inference = import_extra("paddle.inference", "paddle")
    with tempfile.TemporaryDirectory() as folder:
        if isinstance(source, Path):
            file = storage.program_file(source)
        else:
            file = Path(folder, f"probe{source[0]}")
            file.write_bytes(source[1])
        program, weights = storage.read_program(file), file.with_suffix(storage.WEIGHTS)
        if not program.has_weights:
            weights = Path(folder, f"none{storage.WEIGHTS}")
            # A `.pdmodel` needs an empty weights file, but for a `.json` there must be none.
            if program.suffix == ".pdmodel":
                weights.touch()
        if _replace_pad2d(program):
            file = Path(folder, f"without_pad2d{program.suffix}")
            file.write_bytes(program.serialize())
        config = inference.Config(str(file), str(weights))
        config.disable_gpu()
        config.disable_mkldnn()
        config.disable_glog_info()
        config.switch_ir_optim(False)
        predictor = inference.create_predictor(config)

    def run(feed: Feed) -> dict[str, Any]:
        for name, array in feed.items():
            predictor.get_input_handle(name).copy_from_cpu(array)
        predictor.run()
        names = predictor.get_output_names()
        return {name: predictor.get_output_handle(name).copy_to_cpu() for name in names}

    return run


def _replace_pad2d(program: Program) -> bool:
    """Paddle 3 has no `pad2d`, so such a model is run with the `pad3d` that succeeded it."""
    found = program.ops("pad2d")
    for op in found:
        if (widths := program.argument(op, "paddings")) is None:
            raise PadError("Paddle 3 has no pad2d that takes its widths at run time")
        top, bottom, left, right = widths.tolist()
        mode = program.attribute(op, "mode") or "constant"
        channels_last = program.attribute(op, "data_format") == "NHWC"
        axes, dtype = [1 if channels_last else 2], program.types[op.source].dtype
        lifted, padded = (program.new_value(op, Type(dtype, (None,) * 5)) for _ in range(2))
        arguments = {
            "paddings": [left, right, top, bottom, 0, 0],
            "mode": "replicate" if mode == "edge" else mode,
            "pad_value": program.attribute(op, "pad_value") or 0.0,
            "data_format": "NDHWC" if channels_last else "NCDHW",
        }
        made = program.make(op, "unsqueeze", [op.source], lifted, axes=axes)
        made += program.make(op, "pad3d", [lifted], padded, **arguments)
        made += program.make(op, "squeeze", [padded], op.outputs[0], axes=axes)
        program.replace(op, made)
    return bool(found)
