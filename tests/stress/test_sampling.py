"""Ten seconds of sampled stops, beside an exact recording of the same time."""

import socket
import time

from support import installed
from support.sampling import largest_error, record_both, view_of

SECONDS = 10


def test_a_saturated_server_is_within_two_points_of_exact(gilscope, spawn, tmp_path, figures):
    with socket.create_server(("127.0.0.1", 0)) as listener:
        fd, (host, port) = listener.fileno(), listener.getsockname()
        command = [installed.python(), "-B", "-m", "gunicorn", "--threads=8", f"--bind=fd://{fd}"]
        bench = installed.ROOT / "tools/bench"
        server = spawn(*command, "programs:application()", pass_fds=[fd], cwd=bench)
    while "Booting worker" not in (line := server.read_line("", stderr=True)):
        pass
    spawn(installed.tool("wrk"), "-t1", "-c16", "-d60s", f"http://{host}:{port}/")
    recordings = record_both(gilscope, f"--pid={line.split()[-1]}", tmp_path)
    time.sleep(SECONDS)
    assert ["were sampled" in tracer.stop().stderr for tracer, _ in recordings] == [True, False]

    for view in "offcpu", "gil-wait":
        # The pool's threads do the same work, so their stacks are summed.
        stacks = [view_of(gilscope, path, view, "Thread.run") for _, path in recordings]
        error = largest_error(*(without_threads(each) for each in stacks))
        figures(view, points=error)
        assert error < 2


def without_threads(stacks):
    summed = type(stacks)()
    for stack, weight in stacks.items():
        summed[stack[1:]] += weight
    return summed


def test_wakers_are_within_two_points_of_exact(gilscope, workload, tmp_path, figures):
    target = workload("short_stops.py", SECONDS)
    recordings = record_both(gilscope, target, tmp_path)
    target.run()
    for tracer, _ in recordings:
        tracer.stop()
    for view in "offcpu", "lock-blame":
        error = largest_error(*(view_of(gilscope, path, view, "run_job") for _, path in recordings))
        figures(view, points=error)
        assert error < 2
