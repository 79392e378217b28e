"""`why` on faults of shapes that differ from those its rules were designed around."""

import pytest

from support.diagnosis import Diagnosis


@pytest.fixture
def diagnose(gilscope, workload, tmp_path):
    def run(mishap):
        target = workload("mishaps.py", mishap, tmp_path).get_going()
        outputs = ["--json", "-o", tmp_path / "run.gilscope"]
        return Diagnosis(gilscope.run("why", target, "-d", 1.5, *outputs))

    return run


@pytest.mark.parametrize(
    ("mishap", "kind", "functions"),
    [
        ("failing_import", "lock", {"probe", "<module>", "load_plugin"}),
        ("rate_limit", "lock", {"call_partner"}),
        ("file_lock", "lock", {"append_journal"}),
        ("slow_log_reader", "lock", {"report_progress"}),
        ("subprocess_in_coroutine", "loop-blocked", {"convert_image"}),
        ("nested_futures", "deadlock", {"build_report"}),
        ("cached_property", "lock", {"Profile.avatar"}),
        ("slow_writer", "lock", {"rebuild_index"}),
    ],
)
def test_one_finding(diagnose, mishap, kind, functions):
    named = diagnose(mishap).named()
    assert len(named) == 1 and named <= {(kind, function) for function in functions}


def test_sqlite_waits_for_its_lock_by_sleeping(diagnose):
    first = diagnose("busy_sqlite").working()[0]
    assert (first["function"], first["reason"]) == ("save_row", "timer")


def test_producers_wait_for_a_slow_consumer(diagnose):
    diagnosis = diagnose("full_queue")
    said = " ".join([diagnosis["verdict"], *diagnosis["notes"]])
    assert "set by ship_event: accept_event waits for it" in said
