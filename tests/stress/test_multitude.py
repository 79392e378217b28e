"""More waiting behind one hold than fits in the kernel's packed sum, which is 39 hours."""

from pytest import approx


def test_44_hours_of_waiting_are_blamed_on_the_holder(gilscope, workload):
    target = workload("multitude.py", 8000, 20)
    target.wait_idle()
    blame, truth = gilscope.record(target, "--view", "gil-blame")
    assert blame.weight("long_hold") * 1000 == approx(8000 * truth["hold_ns"], rel=0.05)
