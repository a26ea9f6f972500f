"""Images, padded in height and width with their kind of pixel unchanged."""

from pathlib import Path
from typing import Any

import numpy as np
from PIL import Image, ImageColor

from tensorpad.cli import image_files
from tensorpad.cli.pad_options import PadOptions, literal
from tensorpad.core.conversion import exact_fill
from tensorpad.core.errors import PadError
from tensorpad.core.modes import COPY_MODES
from tensorpad.core.spec import PadSpec
from tensorpad.files import staged
from tensorpad.ops.pad import pad


def pad_image(
    source: Path, destination: Path, options: PadOptions
) -> tuple[tuple[int, ...], tuple[int, ...]]:
    """Pad one file, and return the shapes before and after."""
    image = image_files.read(source)
    file_format = image_files.output_format(source, destination, image)
    pixels = np.asarray(image)
    _, widths, modes, _ = options.arguments(pixels.shape, usual_axes=(0, 1))
    if any(pair != (0, 0) for pair in widths[2:]):
        raise PadError("axis 2 holds the channels; an image is padded on axes 0 and 1 only")
    shape = PadSpec(widths).output_shape(pixels.shape)
    image_files.check_size(shape[0], shape[1], file_format)

    palette = image.getpalette()
    if palette is not None and not set(modes).issubset(COPY_MODES):
        raise PadError(f"a palette's indices can only be copied; use {', '.join(COPY_MODES)}")
    fill = None if options.fill is None else _fill(options.fill, image)
    if palette is not None and image.mode == "P":
        fill = _palette_index(fill, palette, image)
    if isinstance(fill, (tuple, list)):
        if image.mode == "RGBA" and len(fill) == 3:  # one colour serves a folder of both kinds
            fill = (*fill, 255)
        if len(fill) not in (1, len(image.getbands())):
            raise PadError(f"fill has {len(fill)} values, but the pixels are of kind {image.mode}")
    padded = pad(pixels, widths, modes, fill=fill)

    if image.mode == "1":
        result = Image.fromarray(padded)
    else:
        result = Image.frombytes(image.mode, (shape[1], shape[0]), padded)
    if palette is not None:
        result.putpalette(palette)
    with staged(destination) as path:
        image_files.write(result, path, file_format, image)
    return pixels.shape, padded.shape


def _fill(text: str, image: Image.Image) -> Any:
    """Read numbers as they are, and a colour such as `white` or `#ff8800` in the image's kind."""
    try:
        return literal(text)
    except PadError:
        if image.mode in ("I", "F", "PA"):
            raise
    try:
        colour = Image.new("RGBA", (1, 1), ImageColor.getrgb(text))
    except ValueError:
        raise PadError(f"fill {text!r} is neither numbers nor a colour") from None
    if np.asarray(colour)[0, 0, 3] < 255 and "A" not in image.mode:
        raise PadError(f"fill {text!r} is transparent, but the image has no alpha channel")
    if image.mode.startswith("I;16"):
        return int(np.asarray(colour.convert("L"))[0, 0]) * 257
    return np.asarray(colour.convert("RGB" if image.mode == "P" else image.mode))[0, 0].tolist()


def _palette_index(fill: Any, palette: list[int], image: Image.Image) -> Any:
    """Return the index that `fill` is, or that has its colour. `palette` grows if none has."""
    values = exact_fill(fill, np.dtype(np.uint8))
    colours = [palette[at : at + 3] for at in range(0, len(palette), 3)]
    if values.shape != (3,):
        if values.ndim or values >= len(colours):
            raise PadError(
                f"fill {fill} is neither RGB nor in the palette of {len(colours)} colours"
            )
        return values
    colour = values.tolist()
    for index, entry in enumerate(colours):
        if entry == colour and _is_opaque(index, image):
            return index
    unused = [i for i, count in enumerate(image.histogram()[:256]) if not count]
    free = [index for index in [len(colours), *unused] if index < 256 and _is_opaque(index, image)]
    if not free:
        raise PadError(f"the palette is full and lacks the colour {tuple(colour)}; give an index")
    palette[3 * free[0] : 3 * free[0] + 3] = colour
    return free[0]


def _is_opaque(index: int, image: Image.Image) -> bool:
    alphas = image.info.get("transparency")  # an alpha per entry, or the one transparent index
    if isinstance(alphas, bytes):
        return index >= len(alphas) or alphas[index] == 255
    return index != alphas
