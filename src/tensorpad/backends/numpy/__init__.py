"""NumPy arrays, and whatever NumPy can make an array of, on the native kernel."""

from tensorpad.backends.numpy.plain import NumpyBackend

BACKEND = NumpyBackend()
