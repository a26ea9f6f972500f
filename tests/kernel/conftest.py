import pytest

import tensorpad as tp
from tensorpad import _native


@pytest.fixture(scope="module", params=_native.settings()["supported_isas"])
def isa(request):
    previous = _native.settings()["isa"]
    assert _native.select_isa(request.param)
    yield request.param
    _native.select_isa(previous)


@pytest.fixture(scope="module", params=[1, 3], ids="{}-threads".format)
def threads(request):
    previous = _native.settings()["threads"]
    tp.set_num_threads(request.param)
    yield request.param
    tp.set_num_threads(previous)
