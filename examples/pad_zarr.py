"""Pad a Zarr array of any size to a new Zarr array, a few chunks at a time.

    python examples/pad_zarr.py in.zarr out.zarr --width 16 --mode reflect

Needs the `dask` extra and `zarr`.
"""

import argparse

import dask.array as da
import zarr

import tensorpad as tp

parser = argparse.ArgumentParser(description="Pad every axis of a Zarr array.")
parser.add_argument("source")
parser.add_argument("target", help="must not exist yet")
parser.add_argument("--width", type=int, default=16)
parser.add_argument("--mode", default="reflect")
options = parser.parse_args()

source = da.from_zarr(options.source)
padded = tp.pad(source, options.width, options.mode)

# Zarr stores a regular grid, and the border has moved the data off it. Each task must own whole
# stored chunks, or two would write the same one.
target = zarr.create_array(
    options.target, shape=padded.shape, dtype=padded.dtype, chunks=source.chunksize
)
padded.rechunk(target.chunks, method="tasks").store(target, lock=False)
print(f"{source.shape} -> {target.shape}")
