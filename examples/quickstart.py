"""A first look at tensorpad: python examples/quickstart.py"""

import numpy as np

import tensorpad as tp

row = np.array([1, 2, 3, 4])
for mode in "constant", "edge", "reflect", "symmetric", "wrap":
    print(f"{mode:>9}: {tp.pad(row, (2, 3), mode)}")

print("\nA mode per axis:")
print(tp.pad(row.reshape(2, 2), 1, ("constant", "wrap")))

print("\nA ragged batch, padded on the left, and its mask:")
batch, mask = tp.pad_batch([[7, 8, 9], [5]], align="end", return_mask=True)
print(batch, mask, sep="\n")

print("\nAn image, to a multiple of 32 and back:")
image = np.ones((50, 70, 3), np.uint8)
padded, widths = tp.pad_to_multiple(image, 32, axes=(0, 1), fill=(255, 128, 0), return_widths=True)
print(image.shape, "->", padded.shape, "->", tp.unpad(padded, widths).shape)
