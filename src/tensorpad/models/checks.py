"""What a target, a format's own runtime and the frameworks make of a Pad."""

from collections.abc import Iterator, Sequence
from contextlib import suppress
from typing import NamedTuple

from tensorpad.core.errors import PadError
from tensorpad.core.limits import Limits, Problem
from tensorpad.core.spec import PadSpec
from tensorpad.models.pads import Pad
from tensorpad.models.rules import Rule
from tensorpad.models.targets import Target

_DISAGREEMENTS = (
    Rule(
        "warning",
        "the mirror is wider than the axis: NumPy and JAX repeat it, while PyTorch and "
        "TensorFlow refuse it",
        modes=("reflect", "symmetric"),
        traits=("overwide",),
    ),
    Rule(
        "warning",
        "the wrap is wider than the axis: NumPy and onnxruntime repeat it, PyTorch refuses it",
        modes=("wrap",),
        traits=("overwide",),
    ),
    Rule(
        "warning",
        "mixed signs on one axis: some frameworks refuse them, and others differ on when to crop",
        traits=("mixed_signs",),
    ),
    Rule(
        "warning",
        "the fill lies outside the quantized input's range: some runtimes clamp it",
        traits=("fill_out_of_range",),
    ),
)


class Verdict(NamedTuple):
    """`problems` call for a rewrite. `unknowns` are limits that nobody has established."""

    problems: tuple[Problem, ...]
    unknowns: tuple[Problem, ...]
    warnings: tuple[str, ...]


def judge(pad: Pad, target: Target | None, defects: Sequence[Rule] = ()) -> Verdict:
    """Check `pad` against a target, and against the `defects` of its format's runtime."""
    found = list(_limit_problems(pad, target.limits)) if target else []
    if target and target.gather and not pad.traits.isdisjoint(("gather", "first_axis_gather")):
        found = [problem for problem in found if problem.kind != "mode"]  # it needs no Pad
    warnings = [] if has_result(pad) else ["the widths give no result on an input of this shape"]
    traits = pad.all_traits()
    for rule in (*(target.rules if target else ()), *defects, *_DISAGREEMENTS):
        if not rule.applies_to(pad, traits):
            continue
        if rule.effect == "warning":
            warnings.append(rule.message)
        else:
            prefix = "silently wrong: " if rule.effect == "wrong" else ""
            kind = rule.effect if rule.rewritable else "lasting"
            found.append(Problem(kind, prefix + rule.message, None, rule.effect != "unknown"))
    return Verdict(
        tuple(problem for problem in found if problem.certain),
        tuple(problem for problem in found if not problem.certain),
        tuple(warnings),
    )


def has_result(pad: Pad) -> bool:
    """Whether the widths are possible on those axes whose length is known."""
    if pad.spec is None or pad.shape is None:
        return True
    with suppress(PadError):
        for axis in pad.spec.padded_axes:
            if (size := pad.shape[axis]) is not None:
                pad.spec.axis_map(axis, size)
        return True
    return False


def _limit_problems(pad: Pad, limits: Limits) -> Iterator[Problem]:
    if pad.spec is not None:
        # Limits know nothing of zero points.
        spec = pad.spec.replace(fill=int(not pad.fills_with_zero)) if pad.zero else pad.spec
        yield from limits.problems(spec, pad.shape, pad.dtype)
        return
    no_widths = PadSpec(0, pad.mode, rank=1 if pad.shape is None else len(pad.shape) or 1)
    for problem in limits.problems(no_widths, None, pad.dtype):
        if problem.kind != "rank" or pad.shape is not None:
            yield problem
