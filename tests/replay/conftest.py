"""Tests of `report` on the recordings kept here. They need no root, and load cannot change them."""

import pytest

from live.conftest import pytest_runtest_makereport, spawn  # noqa: F401
from support import installed
from support.tracer import Gilscope


@pytest.fixture
def gilscope(spawn):  # noqa: F811
    assert installed.BINARY.exists(), f"{installed.BINARY} is missing: run make"
    return Gilscope(spawn)
