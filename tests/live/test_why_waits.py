"""`why` on small programs with one trouble each, beside the idle threads that any service has."""

import os
import signal

import pytest

from support import installed
from support.child import wait_until
from support.diagnosis import FIRST_IN_LINE, Diagnosis

IDLE_FUNCTIONS = {"heartbeat", "consume", "supervise", "socket.accept", "_worker"}


@pytest.fixture
def diagnose(gilscope, workload, tmp_path):
    """Keeps a recording, so that a failure can be looked into with `gilscope report`."""

    def run(*arguments, seconds=1, **options):
        target = workload("troubles.py", *arguments, **options).get_going()
        outputs = ["--json", "-o", tmp_path / "run.gilscope"]
        diagnosis = Diagnosis(gilscope.run("why", target, "-d", seconds, *outputs))
        target.kill()
        assert not IDLE_FUNCTIONS & {each["function"] for each in diagnosis.working("sleep")}
        return diagnosis

    return run


@pytest.mark.parametrize("trouble", ["nothing", "fed_workers"])
def test_waiting_for_work_is_no_finding(diagnose, trouble):
    diagnosis = diagnose(trouble)
    assert diagnosis.gil_findings == []
    assert {each["function"] for each in diagnosis["time"] if each["idle"]} >= IDLE_FUNCTIONS


@pytest.mark.parametrize("python", ["3.8", "debian", "3.14t"])
def test_a_slow_holder_is_told_from_the_queue_behind_it(diagnose, python):
    diagnosis = diagnose("slow_refresh", python=installed.python(python))
    assert diagnosis.named() == {("lock", "refresh_cache")}
    assert diagnosis.finding("lock")["waiting_at"]["function"] == "read_cache"


def test_moving_the_call_out_of_the_lock_ends_the_queue(diagnose):
    assert diagnose("slow_refresh", "repaired").gil_findings == []


def test_a_deadlock_from_before_the_trace(gilscope, workload):
    target = workload("lock_knots.py", "opposite_order")
    diagnosis = Diagnosis(gilscope.run("why", target, "-d", 0.2, "--json"))
    cycle = diagnosis.finding("deadlock")["cycle"]
    assert {each["function"] for each in cycle} == {"nest"}
    assert {each["tid"] for each in cycle} == {
        target.facts["tids"][name] for name in target.facts["cycles"][0]
    }
    assert diagnosis["verdict"].startswith("Deadlock")


def test_jobs_that_all_wait_for_a_pool(diagnose):
    diagnosis = diagnose("exhausted_pool")
    assert diagnosis.named() == {("deadlock", "exhausted_pool.<locals>.checkout")}
    assert "no time-out" in diagnosis["verdict"]


def test_a_trainer_waits_for_its_loader(diagnose):
    diagnosis = diagnose("trainer")
    assert diagnosis.gil_findings == []
    assert "set by load_batches: train waits for it" in " ".join(
        [diagnosis["verdict"], *diagnosis["notes"]]
    )


@pytest.mark.parametrize("library", ["asyncio", "uvloop", "trio", "gevent"])
def test_each_way_to_block_a_loop(diagnose, library):
    diagnosis = diagnose("blocked_loop", library, seconds=1.5, python=installed.services())
    assert diagnosis.named() == {
        ("loop-blocked", function) for function in ("retry_later", "ask_peer", "add_up")
    }


def test_a_loop_kept_busy_by_short_steps(diagnose):
    diagnosis = diagnose("busy_loop")
    # The loop takes the GIL straight back after each poll, which can truly starve the heartbeat.
    assert {(each["kind"], each["waiting_at"]["function"]) for each in diagnosis.gil_findings} <= {
        ("convoy", "heartbeat")
    }
    # On a busy machine, the verdict starts with the lack of a CPU.
    assert "The event loop is saturated with short steps" in diagnosis["verdict"]


def test_the_collector_is_found_when_nobody_waits(diagnose):
    assert diagnose("collector").finding("gc")["function"] == "add_tasks"
    assert "gc" not in diagnose("collector", "repaired").culprits()


def test_page_faults_are_kernel_time(diagnose):
    first = diagnose("page_faults").working()[0]
    assert (first["reason"], first["function"]) == ("kernel", "fresh_buffer")


def test_short_lived_workers_are_judged_together(diagnose):
    assert ("cpu-bound-threads", "score") in diagnose("fork_per_job", seconds=1.5).named()


def test_a_tiny_switch_interval_makes_no_long_hold(diagnose):
    assert "long-hold" not in diagnose("tiny_interval").culprits()


def test_the_switch_interval_of_a_command_that_changed_it_and_exited(gilscope, workload):
    target = workload("troubles.py", "changed_interval")
    tracer = gilscope.start("why", target, "--json")
    target.go()
    diagnosis = Diagnosis(tracer.wait())
    assert diagnosis.named() == {("convoy", "score")}
    assert "The switch interval is 30.0ms." in diagnosis.finding("convoy")["evidence"]


def test_a_writer_that_takes_the_gil_straight_back(diagnose):
    diagnosis = diagnose("retakes", under=FIRST_IN_LINE)
    assert diagnosis.named() == {("convoy", "write_rows")}
    assert "The longest wait was" in diagnosis.finding("convoy")["evidence"]
    repaired = diagnose("retakes", "repaired", under=FIRST_IN_LINE)
    assert "starves" not in repaired.finding("convoy")["evidence"]


def test_c_threads_that_take_the_gil_are_named_by_their_c_function(diagnose, compile_c):
    library = compile_c("c_callbacks.c", "-shared", "-fPIC")
    assert diagnose("c_callbacks", library).named() == {("long-hold", "report_progress")}


def test_a_slow_fork_is_a_long_hold(diagnose):
    assert diagnose("slow_fork", under=FIRST_IN_LINE).named() == {("long-hold", "start_helper")}


def test_a_stop_is_said_to_be_one(gilscope, workload):
    target = workload("ailments.py", "count", "tick").get_going()
    target.process.send_signal(signal.SIGSTOP)
    os.waitid(os.P_PID, target.pid, os.WSTOPPED)
    clock = workload("ailments.py", "count").get_going()
    tracer = gilscope.start("why", target, "--json")

    def pass_cpu_time(process, ns):
        def spent():
            return sum(each.cpu_ns for each in process.schedstats().values())

        goal = spent() + ns
        wait_until(lambda: spent() > goal, "CPU time")

    pass_cpu_time(clock, 400_000_000)
    clock.kill()
    target.process.send_signal(signal.SIGCONT)
    pass_cpu_time(target, 150_000_000)
    diagnosis = Diagnosis(tracer.stop())
    assert "stopped or frozen" in diagnosis["verdict"]
    assert "blocked-holding" not in diagnosis.culprits()
