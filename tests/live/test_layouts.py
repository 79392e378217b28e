"""The table of offsets agrees with the headers of every installed interpreter."""

import subprocess
from pathlib import Path

import pytest

from support import installed


@pytest.mark.parametrize("name", installed.INTERPRETERS + installed.FREE_THREADED + ["3.14.0t"])
def test_table_matches_headers(name):
    query = "import sysconfig; print(sysconfig.get_path('include'))"
    include = subprocess.check_output([installed.python(name), "-c", query], text=True).strip()
    installed.require(Path(include) / "Python.h")
    check = [installed.ROOT / "tools/layouts.py", "--check", include]
    result = subprocess.run(check, capture_output=True, text=True, check=False)
    assert (result.returncode, result.stderr) == (0, "")
