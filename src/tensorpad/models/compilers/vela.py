"""Arm's compiler for Ethos-U."""

import io
import shutil
from contextlib import redirect_stderr, redirect_stdout, suppress
from pathlib import Path

from tensorpad.core.errors import PadError, import_extra
from tensorpad.models.compilers.placement import CpuOperator
from tensorpad.models.formats.tflite.graph import Graph, text
from tensorpad.models.formats.tflite.storage import TfliteFile


def version() -> str:
    return f"Vela {import_extra('ethosu.vela.vela', 'vela').__version__}"


def place(model: Path, accelerator: str) -> tuple[int, tuple[CpuOperator, ...]]:
    vela, log = import_extra("ethosu.vela.vela", "vela"), io.StringIO()
    shutil.copyfile(model, "model.tflite")  # Vela picks its reader by the suffix
    options = ["--accelerator-config", accelerator] if accelerator else []
    with redirect_stdout(log), redirect_stderr(log), suppress(SystemExit):
        vela.main(["model.tflite", "--output-dir", ".", *options])
    if not Path("model_vela.tflite").exists():
        raise PadError(log.getvalue() or "it wrote nothing")
    compiled, partitions, on_cpu = TfliteFile(Path("model_vela.tflite")).model, 0, []
    for graph in (Graph(compiled, index) for index in range(len(compiled.subgraphs))):
        for operator in graph.operators():
            custom = text(compiled.operatorCodes[operator.opcodeIndex].customCode)
            if custom == "ethos-u":
                partitions += 1
            else:
                name = text(graph.tensors[operator.outputs[0]].name) if operator.outputs else ""
                on_cpu.append(CpuOperator(custom or graph.kind(operator), name))
    return partitions, tuple(on_cpu)
