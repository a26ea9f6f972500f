"""What a file format provides. Checking, planning and verification know nothing else of it."""

from abc import ABC, abstractmethod
from collections.abc import Callable, Mapping, Sequence
from pathlib import Path
from typing import Any, ClassVar, NamedTuple, TypeAlias

from numpy.typing import NDArray

from tensorpad.core.errors import PadError
from tensorpad.models.pads import Input, Pad
from tensorpad.models.rules import Rule
from tensorpad.models.steps import Step

Feed: TypeAlias = dict[str, NDArray[Any]]
Runner: TypeAlias = Callable[[Feed], Sequence[Any]]


class Comparison(NamedTuple):
    """A changed part of a model by itself, before and after, as two sources for `Model.runner`."""

    before: Any
    after: Any
    inputs: tuple[Input, ...]
    least_size: int = 8  # for the inputs' unknown sizes


class Change(NamedTuple):
    """What was done to the Pad with that label. It is not `exact` if sums may round otherwise."""

    pad: str
    action: str
    exact: bool = True
    comparison: Callable[[], Comparison] | None = None
    other_pad: str | None = None  # one that it concerns just as much


class Model(ABC):
    """A model file in memory. Only `save` writes, and never to `files`."""

    format: ClassVar[str]
    runtime: ClassVar[str]  # the name of what `runner` uses
    defects: ClassVar[tuple[Rule, ...]] = ()  # the Pads that this runtime gets wrong or refuses
    opset: int | None = None
    lacks_weights = False  # `runner` then makes some up

    def __init__(self, path: Path) -> None:
        self.path = path
        self.files = [path]  # every file or folder that the model is read from

    @abstractmethod
    def pads(self) -> list[Pad]:
        """Return the Pads as they now stand."""

    @abstractmethod
    def inputs(self) -> list[Input]:
        """Return the inputs that a run must be given."""

    def fix_shapes(self, shapes: Mapping[str, tuple[int, ...]]) -> None:
        """Declare these shapes, which are known to fit, for the inputs of those names."""
        raise PadError(f"the input shapes of {self.format} models cannot be fixed")

    def clean(self, accepts: Callable[[Pad], bool]) -> list[Change]:
        """Simplify, merge and fold Pads, making no new Pad that `accepts` declines."""
        return []

    @abstractmethod
    def as_written(self, pad: Pad) -> Pad | None:
        """Return `pad` with the operator and traits that it would have as a `NativePad`.

        Return `None` if the format has no such Pad.
        """

    def can_write(self, step: Step, pad: Pad) -> bool:
        """Whether `replace` can write this step, which is not a `NativePad`, in place of `pad`."""
        return True

    @abstractmethod
    def replace(self, pad: Pad, steps: Sequence[Step]) -> None:
        """Put `steps` in the place of `pad`. The other Pads of the same listing stay valid."""

    @abstractmethod
    def save(self, path: Path) -> None:
        """Write a file or folder at `path`, and any companions beside it."""

    @abstractmethod
    def probe(self, pad: Pad, steps: Sequence[Step]) -> Any:
        """Return a source for `runner`: `steps` alone, with one input, "x", like that of `pad`."""

    @staticmethod
    @abstractmethod
    def runner(source: Any) -> Runner:
        """Load a model's `Path`, or a probe, on the runtime. This is called in a child process."""
