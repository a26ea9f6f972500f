"""Draws the picture of the modes: python examples/draw_modes.py docs/modes.png

Needs Pillow. The sheet is laid out with tensorpad too; Pillow draws the scene and the words.
"""

import sys

import numpy as np
from PIL import Image, ImageDraw, ImageFont

import tensorpad as tp

SIZE, WIDTH, GAP = 120, 72, 12
PAPER, INK = (246, 243, 236), (38, 42, 66)
PANELS = {
    "constant": {"fill": INK},
    "edge": {"mode": "edge"},
    "reflect": {"mode": "reflect"},
    "wrap": {"mode": "wrap"},
    "linear_ramp": {"mode": "linear_ramp"},
    "(edge, wrap)": {"mode": ("edge", "wrap")},
}


def scene():
    """Hills at dusk, lopsided so that mirroring and wrapping can be told apart."""
    side = 4 * SIZE
    y, x = np.mgrid[0 : 1 : side * 1j, 0 : 1 : side * 1j]
    sky = [(72, 84, 160), (226, 110, 128), (255, 200, 126)]
    pixels = np.stack([np.interp(y, [0, 0.4, 0.7], tones) for tones in zip(*sky, strict=True)], -1)
    pixels[np.hypot(x - 0.7, y - 0.3) < 0.13] = (255, 244, 205)
    pixels[y > np.interp(x, [0, 0.28, 0.55, 0.7, 1], [0.56, 0.3, 0.64, 0.55, 0.74])] = (
        104,
        72,
        138,
    )
    pixels[y > 0.74 + 0.07 * np.sin(4.5 * x + 2.4)] = (40, 110, 128)
    pixels[y > 0.88 + 0.05 * np.sin(5 * x - 0.6)] = (24, 66, 88)
    return np.asarray(Image.fromarray(pixels.astype(np.uint8)).reduce(4))


def panel(picture, label, options):
    padded = tp.pad(picture, WIDTH, axes=(0, 1), **options)
    framed = Image.fromarray(tp.pad(padded, [(GAP, 52), (GAP, GAP)], axes=(0, 1), fill=PAPER))
    draw, corner = ImageDraw.Draw(framed), GAP + WIDTH
    draw.rectangle([corner - 1, corner - 1, corner + SIZE, corner + SIZE], outline="white", width=2)
    font = ImageFont.load_default(28)
    draw.text((framed.width / 2, framed.height - 16), label, INK, font, anchor="ms")
    return np.asarray(framed)


def main(path):
    picture = scene()
    sheet = np.hstack([panel(picture, label, options) for label, options in PANELS.items()])
    sheet = tp.pad(sheet, [(GAP, 0), (GAP, GAP)], axes=(0, 1), fill=PAPER)
    Image.fromarray(sheet).save(path, optimize=True)


if __name__ == "__main__":
    main(sys.argv[1] if len(sys.argv) > 1 else "modes.png")
