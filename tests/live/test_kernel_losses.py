"""What the kernel side cannot deliver is counted. tests/unit/test_kernel_scripts.c has the rest."""

import os
import re
import signal


def test_starts_and_exits_that_find_the_ring_full(gilscope, workload, compile_c):
    target = workload(compile_c("thread_churn.c"))
    tracer = gilscope.start("hist", target, "--json")
    tracer.process.send_signal(signal.SIGSTOP)
    target.send(4000)
    target.truth()
    tracer.process.send_signal(signal.SIGCONT)
    report = tracer.stop().report()
    assert report["lost"]["thread_exits"] > 0 and report["lost"]["events"] > 0
    reported = sum(thread["folded"] or 1 for thread in report.threads)
    assert reported < 4002 <= reported + report["lost"]["thread_exits"]


def test_stacks_that_find_the_ring_full(gilscope, workload):
    target = workload("many_paths.py", 15)
    tracer = gilscope.start("record", target, "--exact", "-o", "-")
    tracer.process.send_signal(signal.SIGSTOP)
    target.run()
    tracer.process.send_signal(signal.SIGCONT)
    assert tracer.stop().folded().weight("[lost]") > 0
    assert re.search(r"stacks \d", tracer.stderr)


def test_programs_that_the_kernel_skipped(gilscope, workload, compile_c):
    # No target can make the kernel re-enter a program at will, so libbpf's answer is changed.
    library = compile_c("recursion_misses.c", "-shared", "-fPIC")
    environment = os.environ | {"LD_PRELOAD": str(library)}
    tracer = gilscope.run("hist", workload("idle_pool.py", 1), "--json", 0.05, 1, env=environment)
    assert tracer.report()["lost"]["skipped_by_kernel"] > 0
