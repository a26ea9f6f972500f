"""Check a Pad against targets, its format's runtime, and differences between frameworks."""

from collections.abc import Iterable, Iterator, Sequence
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
        "the reflection is wider than the axis: NumPy and JAX repeat it, while PyTorch and "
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
        "mixed signs on one axis: some frameworks refuse them, and the others disagree on "
        "whether to crop before or after padding",
        traits=("mixed_signs",),
    ),
    Rule(
        "warning",
        "the fill lies outside the quantized input's range: some runtimes clamp it",
        traits=("fill_out_of_range",),
    ),
    Rule(
        "warning",
        "the widths are computed in 16-bit floats, and come out differently in float32",
        traits=("rounded_widths",),
    ),
)
_GATHERED = ("gather", "first_axis_gather")


class Finding(NamedTuple):
    """One problem, unknown or warning about a Pad.

    `kind` tells the rewriter what can be done about it. It is the name of a broken limit, such as
    "mode" or "dtype", or a rule's effect, or one of these:

    - "dynamic": the target needs fixed sizes.
    - "lasting": a rewrite would be refused as well.
    - "compiler": the finding comes from a real compiler.
    - "opset": the model's opset is too new.
    """

    kind: str
    message: str
    target: str = ""  # empty if it applies to every target
    is_wrong: bool = False  # the Pad runs, but gives wrong values


class Verdict(NamedTuple):
    """All findings for one Pad.

    `problems` say why a target refuses it or gets it wrong. `unknowns` are limits that it may
    break, where we do not know what the target does.
    """

    problems: tuple[Finding, ...]
    unknowns: tuple[Finding, ...]
    warnings: tuple[Finding, ...]
    overruled: tuple[Finding, ...] = ()  # where a real compiler disagreed with the profile

    @property
    def calls_for_rewrite(self) -> bool:
        return any(problem.kind != "dynamic" for problem in self.problems)


def judge(pad: Pad, *targets: Target, defects: Sequence[Rule] = ()) -> Verdict:
    """Check `pad` against the targets, and against the `defects` of its format's runtime."""
    found: dict[str, list[Finding]] = {"problems": [], "unknown": [], "warning": []}
    traits = pad.all_traits()
    cause = f": {pad.why_dynamic}" if pad.why_dynamic else ""

    def apply(rules: Iterable[Rule], target: str = "") -> None:
        for rule in (rule for rule in rules if rule.applies_to(pad, traits)):
            is_wrong = rule.effect == "wrong"
            message = "silently wrong: " * is_wrong + rule.message
            message += cause * any(trait.startswith("dynamic") for trait in rule.traits)
            kind = rule.effect if rule.rewritable else "lasting"
            found.get(rule.effect, found["problems"]).append(
                Finding(kind, message, target, is_wrong)
            )

    for target in targets:
        for kind, message, _, certain in _limit_problems(pad, target.limits):
            if kind != "mode" or not target.gather or traits.isdisjoint(_GATHERED):
                found["problems" if certain else "unknown"].append(
                    Finding(kind, message, target.name)
                )
        apply(target.rules, target.name)
        if not target.dynamic_shapes and is_dynamic(pad):
            message = f"the sizes must be fixed{cause}"
            found["problems"].append(Finding("dynamic", message, target.name))
    if not has_result(pad):
        message = "the widths are not valid for an input of this shape"
        found["warning"].append(Finding("warning", message))
    apply((*defects, *_DISAGREEMENTS))
    return Verdict(*map(tuple, found.values()))


def is_dynamic(pad: Pad) -> bool:
    """Whether a compiler would see dynamic sizes in the Pad's input.

    The trait "settled_shape" marks a size that we treat as unknown, as when runtimes disagree on
    it, but that is fixed for any one compiler.
    """
    return (pad.shape is None or None in pad.shape) and "settled_shape" not in pad.traits


def overrule(verdict: Verdict, target: str, on_cpu: bool) -> Verdict:
    """Correct `verdict` by where the real compiler of `target` placed the Pad.

    Findings of wrong values are kept, because compiling a Pad does not show what it computes.
    """
    said = [p for p in verdict.problems if p.target == target and not p.is_wrong]
    problems, overruled = verdict.problems, verdict.overruled
    if on_cpu and not said:
        problems += (Finding("compiler", "the compiler leaves it on the CPU", target),)
        overruled += (
            Finding("compiler", "it refuses this Pad, though the profile accepts it", target),
        )
    elif said and not on_cpu:
        problems = tuple(problem for problem in problems if problem not in said)
        overruled += tuple(
            p._replace(message=f"it takes the Pad, though the profile says: {p.message}")
            for p in said
        )
    unknowns = tuple(each for each in verdict.unknowns if each.target != target)
    return Verdict(problems, unknowns, verdict.warnings, overruled)


def has_result(pad: Pad) -> bool:
    """Whether the widths are valid for the input, as far as its sizes are known."""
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
        # `Limits` only asks whether the fill is 0, but here the zero point stands for 0.
        spec = pad.spec.replace(fill=int(not pad.fills_with_zero)) if pad.zero else pad.spec
        yield from limits.problems(spec, pad.shape, pad.dtype)
        return
    no_widths = PadSpec(0, pad.mode, rank=1 if pad.shape is None else len(pad.shape) or 1)
    for problem in limits.problems(no_widths, None, pad.dtype):
        if problem.kind != "rank" or pad.shape is not None:
            yield problem
