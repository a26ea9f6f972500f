import os

import pytest
from hypothesis import HealthCheck, settings

pytest.register_assert_rewrite("support")

from support import libraries  # noqa: E402

os.environ["ORT_DISABLE_TELEMETRY"] = "1"

settings.register_profile(
    "quick", derandomize=True, deadline=None, database=None, suppress_health_check=list(HealthCheck)
)
settings.register_profile("long", settings.get_profile("quick"), max_examples=2000)
settings.load_profile(os.environ.get("HYPOTHESIS_PROFILE", "quick"))


def pytest_configure(config):
    config.pluginmanager.import_plugin("support.skips")


@pytest.fixture(params=libraries.LOADERS, scope="module")
def library(request):
    return libraries.load(request.param)


@pytest.fixture(scope="module")
def writable(library):
    if not library.is_writable:
        pytest.skip("its arrays are immutable")
    return library
