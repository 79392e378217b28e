"""A frozen cgroup, as `docker pause` makes one, is neither waiting nor blocking with the GIL."""

import json
import subprocess
from pathlib import Path

from support.child import wait_until
from support.stops import assert_stop_is_no_wait


def check(gilscope, workload, cgroup, control, frozen, thawed, is_frozen):
    target = workload("endless_spinners.py", 2).get_going()
    cgroup.mkdir()
    (cgroup / "cgroup.procs").write_text(str(target.pid))

    def freeze():
        (cgroup / control).write_text(frozen)
        wait_until(is_frozen, "the freezer")

    def thaw():
        (cgroup / control).write_text(thawed)

    def dump() -> tuple[bool, bool]:
        process = json.loads(gilscope.run("dump", "--json", target).stdout)["processes"][0]
        return process["frozen"], all(each["state"] == "stopped" for each in process["threads"])

    try:
        assert_stop_is_no_wait(gilscope, target, freeze, thaw, 2)
        assert dump() == (False, False)
        freeze()
        assert dump() == (True, True)
    finally:
        thaw()


def test_cgroup_v2(gilscope, workload):
    cgroup = Path("/sys/fs/cgroup/paused")
    events = cgroup / "cgroup.events"
    check(
        gilscope,
        workload,
        cgroup,
        "cgroup.freeze",
        "1",
        "0",
        lambda: "frozen 1" in events.read_text(),
    )


def test_cgroup_v1(gilscope, workload):
    root = Path("/sys/fs/cgroup/freezer")
    root.mkdir()
    subprocess.run(["/busybox", "mount", "-t", "cgroup", "-o", "freezer", "none", root], check=True)
    cgroup = root / "paused"
    state = cgroup / "freezer.state"
    check(
        gilscope,
        workload,
        cgroup,
        state.name,
        "FROZEN",
        "THAWED",
        lambda: "FROZEN" in state.read_text(),
    )
