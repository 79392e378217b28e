"""Which processes are traced. Those of -c are in tests/vm, which may make cgroups."""

from support import installed, namespaces
from support.contention import BLAME, assert_blamed, assert_contended
from support.namespaces import WRAPPER


def test_wrapper_shell_points_to_its_child(gilscope, workload):
    target = workload("contention.py", under=WRAPPER + WRAPPER)
    tracer = gilscope.run(target, "--json", 0.01, 1)
    assert tracer.report().process()["gil"] == "not-python"
    assert f"-p {target.facts['pid']}" in tracer.complaint() and "-f" in tracer.complaint()


def test_follow_takes_in_present_descendants(gilscope, workload, source):
    target = workload("contention.py", under=WRAPPER + WRAPPER)
    workload("contention.py")
    report, truth = gilscope.hist(target, "-f", *source)
    assert [process["comm"] for process in report["processes"]] == ["sh", "sh", "python3"]
    assert_contended(report.process(truth["pid"]), truth, source)


def test_processes_that_share_a_libc_count_only_their_own_takes(gilscope, workload):
    targets = {writes: workload("lone_writer.py", writes) for writes in (1000, 3000)}
    bystander = workload("lone_writer.py", 5000)
    pids = ",".join(str(target.pid) for target in targets.values())
    tracer = gilscope.start("hist", "-p", pids, "--json", "--uprobes")
    for target in bystander, *targets.values():
        target.run()
    report = tracer.stop().report()
    assert len(report["processes"]) == 2
    for writes, target in targets.items():
        assert writes <= report.thread(target.pid)["gil_takes"] < writes + 10


def test_no_target_finds_pythons_as_they_start(gilscope, workload, spawn, source):
    enter = namespaces.new_pid_namespace(spawn)
    outsider = workload("contention.py", python=installed.python("3.9"))
    early = workload("contention.py", under=enter)
    tracer = gilscope.start("hist", "--json", "-v", *source, under=enter)
    assert "1 of them Python" in tracer.tracing_line
    late = workload("contention.py", python=installed.python("3.14"), under=enter)
    tracer.wait_measuring(late.facts["pid"])
    nested = workload(
        "contention.py", python=installed.python("3.8"), under=enter + namespaces.NEW_PIDS
    )
    truths = [early.run(), late.run()]
    outsider.run(), nested.run()
    report = namespaces.interrupt(tracer).report()

    for truth in truths:
        assert_contended(report.process(truth["pid"]), truth, source)
    pythons = [process for process in report["processes"] if process["python"]]
    assert [each["python"].split(".")[1] for each in pythons] == ["11", "14", "8"]
    assert pythons[2]["pid"] != 1 and any(each["gil_waits"] for each in pythons[2]["threads"])
    assert (report.process(1)["comm"], report.process(1)["gil"]) == ("cat", "not-python")


def test_no_target_keeps_the_stacks_of_processes_apart(gilscope, workload, spawn):
    enter = namespaces.new_pid_namespace(spawn)
    tracer = gilscope.start("record", *BLAME, "-v", "-o", "-", under=enter)
    truths = []
    for _ in range(2):
        target = workload("contention.py", under=enter)
        tracer.wait_measuring(target.facts["pid"])
        truths.append(target.run())
    blame = namespaces.interrupt(tracer).folded()
    for truth in truths:
        assert_blamed(blame, truth, f"python3 ({truth['pid']})", "rival")


def test_idle_task_counts_only_when_asked_for(gilscope, spawn):
    enter = namespaces.new_pid_namespace(spawn)

    def on_cpu_ns(*flags):
        report = gilscope.run("--oncpu", "--json", *flags, 0.3, 1, under=enter).report()
        threads_ns = sum(thread["wall_ns"] - thread["sleep_ns"] for thread in report.threads)
        return report.histogram("on_cpu")["total_ns"], threads_ns

    without_ns, threads_ns = on_cpu_ns()
    assert without_ns <= threads_ns + 1e6
    with_ns, threads_ns = on_cpu_ns("-I")
    assert with_ns > threads_ns + 1e6
