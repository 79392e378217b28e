"""Bounds that follow from a workload's own clocks, however its CPUs were held up."""

from pytest import approx


def without_cpu_ns(*workers):
    """The most time for which these threads of one run were runnable but had no CPU."""
    queued_ns = sum(worker["run_queue_ns"] for worker in workers)
    return queued_ns + max(worker["stolen_ns"] for worker in workers)


def held_for(length_ns, *waiters):
    """Equals the waiting that a hold causes. That starts and ends late if a waiter has no CPU."""
    return approx(length_ns, abs=0.03 * length_ns + without_cpu_ns(*waiters))


def assert_waited(measured_ns, delayed_ns, *workers):
    """A thread's clocks see one delay, and all of it but the time without a CPU was a GIL wait.

    They miss its waits after its last look at them, which are short unless a CPU is held up.
    """
    slack_ns = without_cpu_ns(*workers)
    assert 0.95 * (delayed_ns - slack_ns) <= measured_ns <= 1.03 * delayed_ns + slack_ns


def assert_is_the_wait(measured_ns, truth):
    """For the wait in one_hold.py, or its blame."""
    delayed_ns = truth["waiter"]["resumed_ns"] - truth["holder"]["hold_start_ns"]
    assert_waited(measured_ns, delayed_ns, *truth.values())
