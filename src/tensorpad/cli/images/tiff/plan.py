"""From the command's options to the pad of one stack, on the axes as the file stores them."""

from dataclasses import dataclass

from tensorpad.cli.blocks import Shape
from tensorpad.cli.images.picture import SIDEWAYS, flipped_axes
from tensorpad.cli.images.tiff.stacks import Stack
from tensorpad.cli.pad_options import PadOptions
from tensorpad.core.arguments import Arguments, parse_arguments
from tensorpad.core.errors import PadError
from tensorpad.core.modes import COPY_MODES
from tensorpad.core.spec import PadSpec


@dataclass
class Plan:
    stack: Stack
    arguments: Arguments

    @property
    def shape(self) -> Shape:
        return PadSpec(self.arguments.widths).output_shape(self.stack.shape)

    @property
    def page_counts(self) -> Shape:
        return self.shape[: len(self.stack.page_counts)]

    @property
    def moves_pages(self) -> bool:
        return any(map(any, self.arguments.widths[: len(self.stack.page_counts)]))

    @property
    def top_and_left(self) -> tuple[int, int]:
        height, width = self.stack.height_and_width
        return self.arguments.widths[height][0], self.arguments.widths[width][0]

    def shapes_as_shown(self) -> tuple[Shape, Shape]:
        order, after = _shown_order(self.stack), self.shape
        return tuple(self.stack.shape[a] for a in order), tuple(after[a] for a in order)


def plan_pads(stacks: list[Stack], options: PadOptions) -> list[Plan]:
    plans: list[Plan] = []
    for stack in stacks:
        is_mask = stack.first.is_mask and plans and size_of(plans[-1].stack) == size_of(stack)
        plans.append(_follow(plans[-1], stack) if is_mask else _plan(stack, options))
    return plans


def size_of(stack: Stack, shape: Shape | None = None) -> tuple[int, int]:
    """Return the height and width in `shape`, which is by default the stack's own."""
    height, width = ((shape or stack.shape)[axis] for axis in stack.height_and_width)
    return height, width


def _shown_order(stack: Stack) -> list[int]:
    """The options count axes as in every other image: upright, with the channels last."""
    order, (height, width) = list(range(len(stack.shape))), stack.height_and_width
    if stack.orientation in SIDEWAYS:
        order[height], order[width] = width, height
    return sorted(order, key=lambda axis: axis == stack.axis("S"))


def _plan(stack: Stack, options: PadOptions) -> Plan:
    order, image_axes = _shown_order(stack), stack.height_and_width
    usual = sorted(map(order.index, image_axes))
    if "Y" in stack.page_axes and "X" in stack.axes:  # tifffile stores "YXC" as a page per row
        usual = [order.index(stack.axes.index(letter)) for letter in "YX"]
    shown = options.arguments([stack.shape[a] for a in order], usual)
    if stack.axis("S") is not None and shown.widths[-1] != (0, 0):
        raise PadError(f"axis {len(order) - 1} holds the channels, which cannot be padded")
    stored = sorted(zip(order, shown.widths, shown.modes, strict=True))
    flipped = [image_axes[axis] for axis in flipped_axes(stack.orientation)]
    widths = [pair[::-1] if axis in flipped else pair for axis, pair, _ in stored]
    plan = Plan(stack, parse_arguments(len(order), widths, [mode for *_, mode in stored]))
    if not 0 < min(plan.shape) <= max(plan.shape) < 1 << 32:
        raise PadError(f"a TIFF cannot have the shape {plan.shapes_as_shown()[1]}")
    return plan


def _follow(image: Plan, mask: Stack) -> Plan:
    """Pad a mask like its image, but in edge mode where the image's mode is computed ("mean")."""
    widths = [image.arguments.widths[axis] for axis in image.stack.height_and_width]
    modes = [image.arguments.modes[axis] for axis in image.stack.height_and_width]
    modes = [mode if mode in COPY_MODES else "edge" for mode in modes]
    return Plan(mask, parse_arguments(len(mask.shape), widths, modes, mask.height_and_width))
