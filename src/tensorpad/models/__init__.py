"""Find the Pads of a model file, check them against an accelerator, and rewrite them."""

from tensorpad.models.compilers.placement import Placement
from tensorpad.models.inspection import Inspection, PadReport, inspect
from tensorpad.models.lowering import Lowering, lower
from tensorpad.models.targets import Target, list_targets
from tensorpad.models.verification import VerificationError

__all__ = [
    "Inspection",
    "Lowering",
    "PadReport",
    "Placement",
    "Target",
    "VerificationError",
    "inspect",
    "list_targets",
    "lower",
]
