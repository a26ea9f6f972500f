"""`--compile`: run the real compilers, and let their results overrule the profiles."""

import tempfile
from collections.abc import Callable, Iterator, Sequence
from dataclasses import replace
from pathlib import Path

from tensorpad.core.errors import PadError
from tensorpad.models.checks import Finding
from tensorpad.models.compilers import COMPILERS, compiler_version, run_compiler
from tensorpad.models.compilers.placement import Placement
from tensorpad.models.pads import Pad
from tensorpad.models.rewriter import Rewriter, Shapes
from tensorpad.models.targets import Target
from tensorpad.models.verification import bytes_in

Progress = Callable[[str], object] | None
_PADS = ("Pad", "PAD", "PADV2", "MIRROR_PAD")


def compile_input(rewriter: Rewriter, shapes: Shapes, progress: Progress) -> tuple[Placement, ...]:
    """Compile the original model, with `shapes` applied. Call this before any Pad is changed."""
    model = rewriter.model
    if not _compilable(rewriter):
        raise PadError(
            "--compile needs a target with a compiler for the model's format: "
            "qnn-htp or openvino for ONNX, or an ethos target for TFLite"
        )
    with tempfile.TemporaryDirectory(prefix="tensorpad-") as folder:
        path = Path(folder, model.path.name) if rewriter.changes else model.path
        if rewriter.changes:
            Rewriter(model.path, None, shapes).model.save(path)
        return compile_file(rewriter, path, "the model", progress)


def compile_file(
    rewriter: Rewriter, path: Path, subject: str, progress: Progress
) -> tuple[Placement, ...]:
    found, size = [], bytes_in(rewriter.model.files)
    for target in _compilable(rewriter):
        if progress:
            progress(
                f"compiling {subject} for {target.name} with {compiler_version(target.compiler)}"
            )
        placement = run_compiler(target.compiler, target.accelerator, path, size)
        found.append(replace(placement, target=target.name))
    return tuple(found)


def adopt(
    rewriter: Rewriter, pads: Sequence[Pad], placements: Sequence[Placement]
) -> list[Finding]:
    """Let `placements` overrule the profiles for `pads`. Return the whole model's problems."""
    settled = {placement.target for placement in placements if not placement.error}
    problems = [each for each in rewriter.problems() if each.target not in settled]
    names = [rewriter.model.node_names(pad) for pad in pads] if placements else []
    listed = {name for each in names for name in each}
    rewritten = {pad.name for pad, _ in rewriter.rewrites}
    rewriter.placed = {}
    for placement in placements:
        target, cpu = placement.target, {each.name for each in placement.on_cpu}
        others = [each for each in placement.on_cpu if each.name not in listed]
        # A compiler renames some nodes, such as those inside functions. If it leaves a Pad with an
        # unfamiliar name on the CPU, that could be any of ours, so none counts as accepted.
        renamed = [each for each in others if each.operator in _PADS]
        ours = [each for each in others if rewritten & {each.name, each.name.rpartition("/")[0]}]
        faults = {
            "fails": placement.error,
            "leaves Pads on the CPU, but has renamed them": renamed,
            "leaves part of a rewritten Pad on the CPU": ours,
        }
        for fault in filter(faults.get, faults):
            problems.append(Finding("compiler", f"the compiler of {target} {fault}", target))
        for pad, own in zip(pads, names, strict=True) if target in settled else ():
            on_cpu = not placement.partitions or not cpu.isdisjoint(own)
            if on_cpu or not renamed:
                rewriter.placed.setdefault((pad.label, pad), {})[target] = on_cpu
    return problems


def notes(rewriter: Rewriter, placements: Sequence[Placement]) -> Iterator[str]:
    by_target = {placement.target: placement for placement in placements}
    for target in rewriter.targets if placements else ():
        found = by_target.get(target.name)
        if found is None:
            yield f"there is no compiler to run for {target.name}, so its profile decides"
        elif not found.error and found.compiler.split()[1] not in target.version:
            yield f"{found.compiler} ran, but the profile {target.name} is for {target.version}"


def _compilable(rewriter: Rewriter) -> list[Target]:
    model_format = rewriter.model.format
    return [each for each in rewriter.targets if model_format in COMPILERS.get(each.compiler, ())]
