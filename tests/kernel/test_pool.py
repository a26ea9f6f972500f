"""Large results come from a bounded pool, and are still ordinary arrays."""

import ctypes
import pickle

import numpy as np
import pytest
from numpy._core.multiarray import _ARRAY_API, get_handler_name

import tensorpad as tp
from tensorpad import _native

MIB = 2**20
KIND = b"mem_handler"
ONE = np.ones(1, "u1")


@pytest.fixture(autouse=True)
def fresh_pool():
    previous = tp.set_pool_limit(0)
    tp.set_pool_limit(8 * MIB)
    yield
    tp.set_pool_limit(previous)


def held():
    return _native.settings()["pool_bytes"]


def test_a_freed_buffer_is_reused_and_its_contents_never_show():
    address = tp.pad(ONE, (0, MIB), fill=255).ctypes.data
    again = tp.pad(ONE, (0, MIB - 100), "empty")
    assert again.ctypes.data == address
    assert not again[1:].any()


def test_a_buffer_with_a_live_view_is_not_reused():
    view = tp.pad(ONE, (0, MIB), fill=1)[::2]
    tp.pad(ONE, (0, MIB), fill=2)
    assert (view == 1).all()


def test_results_own_their_data_and_can_be_resized_and_pickled():
    result = tp.pad(ONE, (0, MIB), fill=3)
    assert result.flags.owndata and result.base is None
    assert np.array_equal(pickle.loads(pickle.dumps(result)), result)
    result.resize(3 * MIB, refcheck=False)
    assert result.sum() == 1 + 3 * MIB
    result.resize(2, refcheck=False)
    assert result.tolist() == [1, 3]


def test_numpy_keeps_its_own_allocator():
    before = get_handler_name()
    assert get_handler_name(tp.pad(ONE, MIB)) == "tensorpad"
    tp.set_pool_limit(2**62)
    with pytest.raises(MemoryError):
        tp.pad(ONE, 2**58)
    assert get_handler_name() == before


def test_the_pool_stands_aside_for_a_users_allocator():
    new_capsule = ctypes.PYFUNCTYPE(
        ctypes.py_object, ctypes.c_void_p, ctypes.c_char_p, ctypes.c_void_p
    )
    address_of = ctypes.PYFUNCTYPE(ctypes.c_void_p, ctypes.py_object, ctypes.c_char_p)
    get_pointer = address_of(("PyCapsule_GetPointer", ctypes.pythonapi))
    api = ctypes.cast(get_pointer(_ARRAY_API, None), ctypes.POINTER(ctypes.c_void_p))
    set_handler = ctypes.PYFUNCTYPE(ctypes.py_object, ctypes.py_object)(api[304])
    get_handler = ctypes.PYFUNCTYPE(ctypes.py_object)(api[305])
    # NumPy's own functions under another name.
    handler = ctypes.create_string_buffer(ctypes.string_at(get_pointer(get_handler(), KIND), 168))
    handler[:5] = b"mine\0"
    previous = set_handler(new_capsule(("PyCapsule_New", ctypes.pythonapi))(handler, KIND, None))
    try:
        name = get_handler_name(tp.pad(ONE, MIB))
    finally:
        set_handler(previous)
    assert name == "mine"


def test_growing_sizes_stay_under_the_cap():
    most = 0
    for size in range(MIB // 4, 10 * MIB, MIB // 5):
        tp.pad(ONE, (0, size))
        most = max(most, held())
    assert 4 * MIB < most <= 8 * MIB


def test_many_buffers_freed_at_once():
    tp.set_pool_limit(100 * MIB)
    results = [tp.pad(ONE, (0, MIB // 4)) for _ in range(200)]
    results.clear()
    assert 0 < held() < 20 * MIB


def test_a_limit_of_zero_empties_the_pool_and_switches_it_off():
    alive = tp.pad(ONE, MIB)
    tp.pad(ONE, MIB)
    assert held() > 0
    assert tp.set_pool_limit(0) == 8 * MIB
    del alive
    assert get_handler_name(tp.pad(ONE, MIB)) == get_handler_name()
    assert held() == 0
