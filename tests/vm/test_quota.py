"""A CPU quota needs a cgroup, which only a guest may change."""

import subprocess
from pathlib import Path

import pytest

from support.diagnosis import Diagnosis

CGROUPS = Path("/sys/fs/cgroup")


@pytest.fixture
def v2():
    (CGROUPS / "cgroup.subtree_control").write_text("+cpu")
    group = CGROUPS / "fifth"
    group.mkdir()
    (group / "cpu.max").write_text("20000 100000")
    yield group
    (CGROUPS / "cgroup.subtree_control").write_text("-cpu")


@pytest.fixture
def v1():
    """Mounted as distributions do. The controller stays in version 1, so this must come last."""
    subprocess.run(["mount", "-t", "tmpfs", "tmpfs", CGROUPS], check=True)
    (CGROUPS / "cpu").mkdir()
    subprocess.run(["mount", "-t", "cgroup", "-o", "cpu", "cpu", CGROUPS / "cpu"], check=True)
    group = CGROUPS / "cpu/fifth"
    group.mkdir()
    (group / "cpu.cfs_quota_us").write_text("20000")
    yield group
    subprocess.run(["umount", "-l", CGROUPS], check=True)


@pytest.mark.parametrize("version", ["v2", "v1"])
def test_two_cpu_bound_threads_under_a_quota_lack_cpu(gilscope, workload, request, version):
    target = workload("ailments.py", "count", "count").get_going()
    group = request.getfixturevalue(version)
    (group / "cgroup.procs").write_text(str(target.pid))

    diagnosis = Diagnosis(gilscope.run("why", target, "-d", 3, "--json"))
    worst = diagnosis.findings[0]
    assert (worst["kind"], worst["function"]) == ("cpu-starved", "count")
    # Both threads stand still for the four fifths of the time that the group is throttled.
    assert 1.2 < worst["cost_ns"] / diagnosis.window_ns < 1.9
    assert diagnosis.gil_findings == []
    assert worst["cause"] == "quota" and "a quota of 0.2 CPU" in diagnosis["verdict"]
    assert diagnosis["processes"][0]["cpus_allowed"] == 0.2

    file, unlimited = ("cpu.max", "max") if version == "v2" else ("cpu.cfs_quota_us", "-1")
    (group / file).write_text(unlimited)
    diagnosis = Diagnosis(gilscope.run("why", target, "-d", 1, "--json"))
    assert "quota" not in {each.get("cause") for each in diagnosis.findings}
