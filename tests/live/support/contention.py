"""Checks output against the truth of contend() in tests/workloads/contention.py."""

from .outputs import only
from .truth import without_cpu_ns

# A contest is too short for the default rate.
BLAME = ["--view", "gil-blame", "-F", 997]


def rows(process, truth, tids=None):
    """Each rival's row and truth. `tids` maps the workload's thread ids to the tracer's."""
    for rival in truth["threads"].values():
        tid = tids[rival["tid"]] if tids else rival["tid"]
        yield only(thread for thread in process["threads"] if thread["tid"] == tid), rival


def delay_ns(rival):
    """How long a rival neither ran nor lacked a CPU. It can only have waited for the GIL."""
    return rival["wall_ns"] - rival["cpu_ns"] - without_cpu_ns(rival)


def assert_waits(process, truth, tids=None):
    """A rival's own clocks cover its job, but not the moments of its life before and after."""
    for thread, rival in rows(process, truth, tids):
        assert thread["gil_waits"] > 0
        assert 0.99 * delay_ns(rival) <= thread["gil_wait_ns"]
        held_up_ns = thread["gil_wait_ns"] + thread["run_queue_ns"]
        assert 0.99 * (rival["wall_ns"] - rival["cpu_ns"]) <= held_up_ns
        assert thread["gil_wait_ns"] <= truth["span_ns"] - rival["cpu_ns"]
        assert rival["cpu_ns"] <= thread["on_cpu_ns"] <= rival["cpu_ns"] + 0.05 * truth["span_ns"]


def assert_contended(process, truth, source=(), tids=None):
    """The process is the workload's Python, measured by `source`, and its waits are right."""
    assert process["python"] == truth["python"]
    assert process["gil"] == ("uprobes" if source else "scheduler")
    assert_waits(process, truth, tids)
    if source:
        assert all(thread["gil_takes"] > 0 for thread, _ in rows(process, truth, tids))


def assert_blamed(blame, truth, *names):
    """Stacks of the gil-blame view with these names account for the rivals' waiting."""
    rivals = truth["threads"].values()
    least_ns = 0.9 * sum(map(delay_ns, rivals))
    # The thread that starts the rivals waits for them a little too.
    most_ns = 1.15 * sum(truth["span_ns"] - rival["cpu_ns"] for rival in rivals)
    assert least_ns <= blame.weight(*names) * 1000 <= most_ns
    assert blame.weight(*names) > 0
