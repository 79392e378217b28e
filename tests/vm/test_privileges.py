"""What Debian's kernels ask beyond the capabilities in tests/live/test_containers.py."""

import re
from pathlib import Path

from support import installed
from support.namespaces import with_capabilities

PARANOID = Path("/proc/sys/kernel/perf_event_paranoid")


def test_sampling_needs_sys_admin_or_a_lower_paranoia(gilscope, spawn):
    command = ["record", "-p", spawn("cat").pid, "-d", 0.1, "-o", "-"]
    under = with_capabilities("bpf", "perfmon", "sys_ptrace")
    complaint = gilscope.refusal(*command, under=under)
    assert "CAP_SYS_ADMIN" in complaint and PARANOID.name in complaint
    before = PARANOID.read_text()
    PARANOID.write_text("2")
    try:
        assert gilscope.run(*command, under=under).folded().matching("[sleep]")
    finally:
        PARANOID.write_text(before)


def test_the_flight_recorders_unit_may_sample(gilscope, spawn, tmp_path):
    unit = (installed.ROOT / "tools/packaging/gilscope-stalls@.service").read_text()
    granted = re.search(r"^CapabilityBoundingSet=(.*)", unit, re.M)[1]
    under = with_capabilities(*granted.lower().replace("cap_", "").split())
    gilscope.run("stalls", "-p", spawn("cat").pid, "-d", 0.1, "--save", tmp_path, under=under)
