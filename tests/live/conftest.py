import os
import subprocess

import pytest

pytest.register_assert_rewrite("support")

from support import installed  # noqa: E402
from support.child import Child, Workload  # noqa: E402
from support.tracer import Gilscope  # noqa: E402


@pytest.hookimpl(hookwrapper=True)
def pytest_runtest_makereport():
    """CI installs everything, so a skip there would hide a test that never ran."""
    report = (yield).get_result()
    if report.skipped and os.environ.get("CI") == "true":
        report.outcome = "failed"
        report.longrepr = f"CI allows no skips: {report.longrepr}"


@pytest.fixture(params=installed.INTERPRETERS)
def interpreter(request):
    """The path of each stripped CPython that has a GIL."""
    return installed.python(request.param)


@pytest.fixture(params=[[], ["--uprobes"]], ids=["scheduler", "uprobes"])
def source(request):
    """The flags that choose each GIL source."""
    return request.param


@pytest.fixture
def spawn():
    """spawn(*command) starts a Child, which is killed with its group when the test ends."""
    children = []

    def start(*command, kind=Child, **options):
        children.append(kind(*command, **options))
        return children[-1]

    yield start
    for child in reversed(children):
        child.kill()


@pytest.fixture
def workload(spawn):
    """workload(name, *arguments) starts a file of tests/workloads and waits until it is ready.

    `name` may also be an absolute path. `under` is a command to put in front, such as unshare.
    """

    def start(name, *arguments, python=None, under=(), **options):
        path = installed.WORKLOADS / name
        runner = [python or installed.python(), "-B"] if path.suffix == ".py" else []
        return spawn(*under, *runner, path, *arguments, kind=Workload, **options).wait_ready()

    return start


@pytest.fixture
def gilscope(spawn):
    installed.require_privileges()
    assert installed.BINARY.exists(), f"{installed.BINARY} is missing: run make"
    return Gilscope(spawn)


@pytest.fixture(scope="session")
def compile_c(tmp_path_factory):
    """compile_c(name, *flags) builds a file of tests/workloads once, and returns the result."""
    built = {}

    def build(name, *flags):
        key = (name, flags)
        if key not in built:
            file = installed.WORKLOADS / name
            output = tmp_path_factory.mktemp("compiled") / file.stem
            command = ["gcc", "-std=gnu23", "-O2", "-D_GNU_SOURCE", "-pthread", file, *flags]
            subprocess.run([*command, "-o", output], check=True, timeout=120)
            built[key] = output
        return built[key]

    return build
