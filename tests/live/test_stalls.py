"""`gilscope stalls`, against what the workloads' own clocks saw."""

import collections
import json
import signal
import time

import pytest
from pytest import approx

from support import installed
from support.outputs import only
from support.truth import assert_waited

MS = 1_000_000


def stalls_of(tracer):
    entries = [json.loads(line) for line in tracer.stdout.splitlines() if line.startswith("{")]
    assert all(entry["schema"] == 1 for entry in entries)
    return [entry for entry in entries if entry["type"] == "stall"]


def next_stall(tracer):
    return json.loads(tracer.read_line('{"schema":1,"type":"stall"'))


def is_hold(stall):
    return stall["cause"] == "hold"


def innermost(party):
    return party["stack"][0]["function"]


@pytest.mark.parametrize("name", [*installed.INTERPRETERS, "musl"])
def test_waiters_of_one_hold_are_streamed_as_one_group(gilscope, workload, name):
    target = workload("stalled.py", 300_000, 3, python=installed.python(name))
    tracer = gilscope.start("stalls", target, "--json", "--min", "150ms")
    unix_offset_ns = time.time_ns() - time.monotonic_ns()
    truth = target.run()
    stall, holder = next_stall(tracer), truth.pop("holder")
    assert stalls_of(tracer.stop()) == [stall]

    assert (stall["pid"], stall["cause"], stall["ongoing"]) == (target.pid, "hold", False)
    assert stall["start_unix_ns"] - stall["start_ns"] == approx(unix_offset_ns, abs=100 * MS)
    assert (stall["holder"]["tid"], innermost(stall["holder"])) == (holder["tid"], "hold")
    assert holder["hold_ns"] / 2 < stall["holder"]["hold_ns"] < holder["hold_ns"] * 1.05
    assert not stall["holder"]["gc"]
    assert sorted(waiter["name"] for waiter in stall["waiters"]) == sorted(truth)
    for waiter in stall["waiters"]:
        own = truth[waiter["name"]]
        delayed_ns = own["resumed_ns"] - holder["hold_start_ns"]
        assert (waiter["tid"], innermost(waiter)) == (own["tid"], "want")
        assert_waited(waiter["duration_ns"], delayed_ns, own, holder)


def test_shorter_waits_are_left_out(gilscope, workload):
    tracer, _ = gilscope.trace("stalls", workload("stalled.py", 100_000, 1), "--min", "5s")
    assert "waited" not in tracer.stdout
    assert tracer.complaint().startswith("No GIL wait reached 5.00s")


def test_collection_is_named(gilscope, workload, interpreter):
    target = workload("stalled.py", "gc", 1, python=interpreter)
    tracer, truth = gilscope.trace("stalls", target, "--json", "--min", "20ms")
    holder = max(stalls_of(tracer), key=lambda stall: stall["duration_ns"])["holder"]
    assert (holder["tid"], holder["gc"]) == (truth["holder"]["tid"], True)


@pytest.mark.parametrize("name", ["debian", "musl"])
def test_deadlock_from_before_attach_is_told_while_it_lasts(gilscope, workload, name):
    target = workload("stalled.py", "deadlock", 2, python=installed.python(name)).get_going()
    tracer = gilscope.start("stalls", target, "--json")
    first, second = next_stall(tracer), next_stall(tracer)
    target.process.send_signal(signal.SIGUSR1)
    target.truth()
    last = stalls_of(tracer.stop())[-1]

    assert [each["ongoing"] for each in (first, second, last)] == [True, True, False]
    assert 2 * first["duration_ns"] <= second["duration_ns"] <= last["duration_ns"]
    for stall in first, second, last:
        assert stall["clipped"]
        assert stall["holder"]["tid"] == target.facts["holder"]
        assert innermost(stall["holder"]) == "hold"
        assert [innermost(waiter) for waiter in stall["waiters"]] == ["want", "want"]


def test_a_preempted_holder_is_not_blamed(gilscope, workload):
    tracer, _ = gilscope.trace(
        "stalls", workload("preempted_holder.py"), "--json", "--min", "100ms"
    )
    # The main thread shares the busy CPU, so it can wait for the GIL for lack of one itself.
    stalls = [
        each
        for each in stalls_of(tracer)
        if each["holder"] and any(waiter["name"] == "nap" for waiter in each["waiters"])
    ]
    assert {each["cause"] for each in stalls if each["holder"]["name"] == "count"} == {"preempted"}


def test_crowd_is_not_called_a_long_hold(gilscope, workload):
    tracer, _ = gilscope.trace("stalls", workload("spinners.py", 12, 0.6), "--json")
    causes = [stall["cause"] for stall in stalls_of(tracer) for _ in stall["waiters"]]
    assert causes.count("turns") > causes.count("hold")


def test_main_thread_of_a_command_is_known_as_the_holder(gilscope):
    script = installed.WORKLOADS / "main_holds.py"
    tracer = gilscope.run("stalls", "--json", "--min", "150ms", "--", installed.python(), script)
    stall = only(stalls_of(tracer))
    assert (stall["holder"]["tid"], innermost(stall["holder"])) == (stall["pid"], "<module>")


def test_text_is_short_and_safe(gilscope, workload):
    target = workload("stalled.py", 300_000, 30, "a\x1b[2J\nb", "pool")
    tracer, _ = gilscope.trace("stalls", target, "--min", "150ms")
    assert "30 threads waited for the GIL" in tracer.stdout
    assert "held by a\\x1b[2J\\x0ab (" in tracer.stdout
    assert tracer.stdout.count("want (") == 1
    assert "\x1b" not in tracer.stdout


def test_bad_minimum_is_refused(gilscope):
    assert "--min" in gilscope.refusal("stalls", "--min", "soon", status=2)


def stalls_without_a_long_hold(gilscope, name, minimum):
    command = [installed.python(), installed.WORKLOADS / "no_long_hold.py", name]
    return stalls_of(gilscope.run("stalls", "--json", "--min", minimum, "--", *command))


def test_dropping_and_retaking_is_not_one_hold(gilscope):
    waited_ns = collections.Counter()
    for stall in stalls_without_a_long_hold(gilscope, "retakes", "5ms"):
        waited_ns[stall["cause"]] += sum(each["duration_ns"] for each in stall["waiters"])
    assert waited_ns["retakes"] > waited_ns["hold"]


def test_waits_of_new_threads_are_whole_and_holds_have_a_length(gilscope):
    stalls = stalls_without_a_long_hold(gilscope, "slow-switches", "50ms")
    assert stalls and not any(stall["clipped"] for stall in stalls)
    assert all(stall["holder"]["hold_ns"] for stall in stalls if is_hold(stall))


def test_turns_beside_a_finalizer_are_not_collections(gilscope):
    holders = [each["holder"] for each in stalls_without_a_long_hold(gilscope, "finalizer", "4ms")]
    brief = [each for each in holders if each and (each["hold_ns"] or 0) < 10 * MS]
    assert brief and not any(each["gc"] for each in brief)


@pytest.mark.parametrize(("flags", "count"), [([], 1), (["--no-follow"], 0)], ids=str)
def test_descendants_are_followed_by_default(gilscope, workload, flags, count):
    wrapper = ["sh", "-c", '"$@"; true', "sh"]
    target = workload("stalled.py", 300_000, 1, under=wrapper)
    tracer, _ = gilscope.trace("stalls", target, "--json", "--min", "150ms", *flags)
    assert [stall["pid"] for stall in stalls_of(tracer)] == [target.facts["pid"]] * count


def test_blocked_loop_is_described_once_and_summed(gilscope, workload):
    tracer, truth = gilscope.trace("stalls", workload("blocked_loops.py", "asyncio"))
    assert "the event loop of MainThread" in tracer.stdout
    assert tracer.stdout.count("\n      blocks (") == 1
    assert tracer.stdout.count(", again in blocks (") == len(truth["blocks"]) - 1
    assert "asyncio/" not in tracer.stdout
    row = only(line for line in tracer.stderr.splitlines() if " blocks (" in line)
    assert row.split()[0] == str(len(truth["blocks"])) and row.endswith("blocked an event loop")


def test_a_stop_is_said_to_be_one(gilscope, workload):
    target = workload("idle_pool.py", 2)
    tracer = gilscope.start("stalls", target, "--json")
    start_ns = time.monotonic_ns()
    target.process.send_signal(signal.SIGSTOP)
    ongoing = json.loads(tracer.read_line('{"schema":1,"type":"stopped"'))
    target.process.send_signal(signal.SIGCONT)
    target.wait_idle()
    at_most_ns = time.monotonic_ns() - start_ns
    ended = json.loads(tracer.stop().read_line('{"schema":1,"type":"stopped"'))
    assert (ongoing["pid"], ongoing["ongoing"], ended["ongoing"]) == (target.pid, True, False)
    assert 900 * MS < ongoing["duration_ns"] <= ended["duration_ns"] <= at_most_ns
    assert not stalls_of(tracer) and "stopped or frozen for" in tracer.stderr
