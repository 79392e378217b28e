"""Past a budget of walks, short stops are sampled and long ones keep their exact stacks."""

import json

from pytest import approx

from support.sampling import largest_error, record_both, view_of

MS = 1_000_000


def threshold_ns(gilscope, path):
    return json.loads(gilscope.run("report", path, "--json").stdout)["exact_stop_ns"]


def test_sampled_stops_agree_with_exact_ones(gilscope, workload, tmp_path):
    target = workload("short_stops.py", 4)
    (tracer, sampled), (exact_tracer, exact) = record_both(gilscope, target, tmp_path)
    truth = target.run()
    assert "were sampled" in tracer.stop().stderr
    assert "were sampled" not in exact_tracer.stop().stderr
    assert 0 < threshold_ns(gilscope, sampled) < 20 * MS
    assert threshold_ns(gilscope, exact) == 0

    ours, theirs = (view_of(gilscope, path, "offcpu", "run_job") for path in (sampled, exact))
    assert largest_error(ours, theirs) < 2
    assert ours.total() == approx(theirs.total(), rel=0.02)
    assert 19_900 < ours.weight("rare", "[sleep]") <= truth["client"]["rare_ns"] / 1000
    assert ours.weight("rare", "[sleep]") == approx(theirs.weight("rare", "[sleep]"), rel=0.01)


def test_a_quiet_target_has_every_stop_walked(gilscope, workload, tmp_path):
    path = tmp_path / "run.gilscope"
    gilscope.trace("record", workload("recycled_code.py", 100), "-o", path)
    assert threshold_ns(gilscope, path) == 0
