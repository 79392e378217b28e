"""Finds what tools/setup installed, and skips the test when it is absent."""

import os
import shutil
from pathlib import Path

import pytest

ROOT = Path(__file__).resolve().parents[3]
WORKLOADS = ROOT / "tests/workloads"
BINARY = Path(os.environ.get("GILSCOPE", ROOT / "build/gilscope"))
CACHE = Path(os.environ.get("GILSCOPE_CACHE", "/var/cache/gilscope"))

INTERPRETERS = ["debian", *(f"3.{minor}" for minor in range(8, 16))]
FREE_THREADED = ["3.13t", "3.14t"]

_TOOL_DIRECTORIES = [
    CACHE / "tools/bin",
    CACHE / "node/node_modules/.bin",
    CACHE / "prometheus/usr/bin",
    *Path("/usr/lib/go-1.19/pkg/tool").glob("*"),
    "/usr/share/perl5/Devel/NYTProf",
]


def require(path):
    if not os.path.exists(path):
        pytest.skip(f"{path} is missing: run tools/setup test")
    return str(path)


def python(name="debian"):
    """The path of one of INTERPRETERS or FREE_THREADED, or of "musl"."""
    return require("/usr/bin/python3" if name == "debian" else CACHE / f"py{name}/bin/python")


def python_with_symbols(name):
    """The same conda-forge build as python(name), as it was before stripping."""
    return require(CACHE / f"py{name}/bin/python-with-symbols")


def services(program="python"):
    """A program of the Python 3.12 environment that holds FastAPI, uvicorn, uvloop, SQLAlchemy,
    psycopg2, Django, gunicorn, Celery, trio, gevent and numpy."""
    return require(CACHE / "services/bin" / program)


def postgresql(program):
    """A program of the PostgreSQL server, such as initdb or postgres."""
    return require(CACHE / "postgresql/usr/lib/postgresql/15/bin" / program)


def tool(name):
    """The path of a program, such as bpftrace, pprof, profiler-cli or flamegraph.pl."""
    directories = ["/usr/bin", "/usr/sbin", *_TOOL_DIRECTORIES, *os.get_exec_path()]
    found = shutil.which(name, os.F_OK, os.pathsep.join(map(str, directories)))
    if not found:
        pytest.skip(f"{name} is missing: run tools/setup test")
    return found


def require_privileges():
    if os.geteuid() != 0:
        pytest.skip("tracing needs root")
