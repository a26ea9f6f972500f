"""What the samples of a pixel mean, and the samples that a `--fill` stands for."""

from dataclasses import dataclass
from typing import Any

import numpy as np
from numpy.typing import NDArray
from PIL import Image, ImageColor

from tensorpad.cli.pad_options import literal
from tensorpad.core.conversion import exact_fill
from tensorpad.core.errors import PadError
from tensorpad.core.modes import COPY_MODES

# The number of channels that carry the colour. Alpha and other bands come after them.
MODELS = {"grey": 1, "inverted grey": 1, "palette": 1, "RGB": 3, "YCbCr": 3, "CMYK": 4}


@dataclass
class Colours:
    """A kind of pixel. `model` is a key of `MODELS`, or the name of a rarer one, such as Lab."""

    model: str
    dtype: np.dtype[Any]
    bits: int
    channels: int
    has_alpha: bool = False  # as the last channel
    is_premultiplied: bool = False
    palette: NDArray[np.uint8] | None = None  # a row of RGBA for each index
    key: list[int] | None = None  # the samples of the one colour that a PNG shows as transparent

    @property
    def kind(self) -> str:
        """A name such as "RGBA" or "16-bit grey"."""
        name = self.model
        if spare := self._colour_channels - MODELS.get(self.model, self._colour_channels):
            name += f" and {spare} more bands"
        if self.has_alpha:
            name = "RGBA" if name == "RGB" else f"{name} with alpha"
        if self.is_premultiplied:
            name = f"premultiplied {name}"
        if self.dtype.kind not in "bu":
            return f"{self.dtype.name} {name}"
        return name if self.bits == 8 else f"{self.bits}-bit {name}"

    @property
    def has_transparent_colours(self) -> bool:
        """Whether some colours are transparent without an alpha channel, as only PNG allows."""
        return self.key is not None or (self.palette is not None and self.palette[:, 3].min() < 255)

    def check_modes(self, modes: tuple[str, ...]) -> None:
        if self.model == "palette" and not set(modes).issubset(COPY_MODES):
            raise PadError(f"a palette's indices can only be copied; use {', '.join(COPY_MODES)}")

    def fill(self, text: str | None, pixels: NDArray[Any]) -> NDArray[Any] | None:
        """Return one sample, or one for each channel. A palette gains a colour that it lacks."""
        if text is None:  # zero, which in YCbCr would be green
            return self.fill("black", pixels) if self.kind == "YCbCr" else None
        try:
            numbers = np.array(literal(text), object).ravel().tolist()
        except PadError:
            samples = self._from_colour(_read_colour(text), pixels)
        else:
            samples = self._from_numbers(numbers, pixels)
        if len(samples) not in (1, self.channels):
            raise PadError(
                f"fill has {len(samples)} values, but the pixels are of kind {self.kind}"
            )
        values: NDArray[Any] = exact_fill(samples, self.dtype)
        if self.dtype.kind == "u" and values.max() > self._opaque:
            raise PadError(f"fill {text} does not fit samples of {self.bits} bits")
        if self.palette is not None and values[0] >= len(self.palette):
            raise PadError(f"fill {text} is not in the palette of {len(self.palette)} colours")
        return values

    @property
    def _colour_channels(self) -> int:
        return self.channels - self.has_alpha

    @property
    def _opaque(self) -> int:
        if self.dtype.kind in "fc":
            return 1
        return (1 << (self.bits - (self.dtype.kind == "i"))) - 1

    def _from_numbers(self, numbers: list[Any], pixels: NDArray[Any]) -> list[Any]:
        """Numbers are samples, except that three are a colour and so suit a folder of all kinds."""
        if self.kind == "YCbCr" and len(numbers) == 1:  # a grey, as in RGB
            numbers = numbers * 3
        if len(numbers) != 3:
            return numbers
        is_shallow = self.model == "palette" or (self.bits <= 8 and self.dtype.kind in "bu")
        if (is_shallow and self._colour_channels == 1) or self.kind == "YCbCr":
            red, green, blue = exact_fill(numbers, np.dtype(np.uint8)).tolist()
            return self._from_colour((red, green, blue, 255), pixels)
        if self._colour_channels == 1:
            if len(set(numbers)) > 1:
                return numbers
            numbers = numbers[:1]
        if len(numbers) != self._colour_channels:
            return numbers
        return self._as_opaque(numbers)

    def _from_colour(self, rgba: tuple[int, ...], pixels: NDArray[Any]) -> list[Any]:
        alpha = rgba[3]
        if self.palette is not None and not self.has_alpha:
            return [self._palette_index(self.palette, rgba, pixels)]
        if alpha == 0 and self.key is not None:
            return self.key
        if alpha < 255 and not self.has_alpha:
            raise PadError("fill is transparent, but the image has no alpha channel")
        if rgba == (0, 0, 0, 0):
            return [0]
        if self.palette is not None:
            samples = [self._palette_index(self.palette, (*rgba[:3], 255), pixels)]
        else:
            share = alpha / 255 if self.is_premultiplied else 1
            samples = [self._scaled(level * share) for level in self._levels(rgba)]
        return self._as_opaque(samples) if alpha == 255 else [*samples, self._scaled(alpha)]

    def _levels(self, rgba: tuple[int, ...]) -> list[int]:
        """Return a value from 0 to 255 for each channel but alpha."""
        colour = Image.new("RGB", (1, 1), rgba[:3])
        if self.dtype.kind in "bu" and self.model.endswith("grey"):
            if self._colour_channels > 1 and len(set(rgba[:3])) > 1:
                raise PadError("its bands have no colours; give --fill as a number for each band")
            grey = np.asarray(colour.convert("1" if self.bits == 1 else "L").convert("L")).item()
            return [grey if self.model == "grey" else 255 - grey] * self._colour_channels
        if self.dtype.kind in "bu" and MODELS.get(self.model) == self._colour_channels:
            levels: list[int] = np.asarray(colour.convert(self.model))[0, 0].tolist()
            return levels
        raise PadError(f"pixels of kind {self.kind} have no named colours; give --fill as numbers")

    def _scaled(self, level: float) -> int:
        return round(level * self._opaque / 255)

    def _as_opaque(self, samples: list[Any]) -> list[Any]:
        if samples == self.key:
            raise PadError(
                "fill is the colour that this PNG shows as transparent; "
                "choose another, or ask for --fill transparent"
            )
        return [*samples, self._opaque] if self.has_alpha else samples

    def _palette_index(
        self, palette: NDArray[np.uint8], rgba: tuple[int, ...], pixels: NDArray[Any]
    ) -> int:
        matches = (palette == rgba).all(axis=1) if rgba[3] else palette[:, 3] == 0
        if matches.any():
            return int(matches.argmax())
        if len(palette) < 1 << self.bits:
            self.palette = np.vstack([palette, np.array(rgba, np.uint8)])
            return len(palette)
        is_used = np.zeros(1 << 16, bool)
        is_used[pixels.view(np.uint8) if pixels.dtype == bool else pixels] = True
        unused = np.flatnonzero(~is_used[: len(palette)])
        if not unused.size:
            raise PadError(f"the palette is full and lacks the colour {rgba[:3]}; give an index")
        palette[unused[0]] = rgba
        return int(unused[0])


def _read_colour(text: str) -> tuple[int, ...]:
    if text.strip().lower() == "transparent":
        return 0, 0, 0, 0
    try:
        return (*(min(level, 255) for level in ImageColor.getrgb(text)), 255)[:4]
    except ValueError:
        raise PadError(f"fill {text!r} is neither numbers nor a colour") from None
