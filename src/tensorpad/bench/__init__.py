"""Timing of pads beside other libraries, for `tensorpad bench` and the benchmarks."""
