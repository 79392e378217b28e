"""`top` on a server that keeps replacing its workers and generating code."""

import os
import pty
import select
import time
from collections.abc import Callable

from usage import memory_mib

from support.child import Workload
from support.tracer import Gilscope

# The heat map fills in 512 intervals, which is before the middle reading.
SECONDS, INTERVAL, READINGS = 100, 0.05, 10


def test_top_memory_is_flat(
    gilscope: Gilscope, workload: Callable[..., Workload], figures: Callable[..., None]
) -> None:
    target = workload("recycling_server.py").get_going()
    ours, theirs = pty.openpty()
    with open(ours, "rb", buffering=0) as screen:
        environment = os.environ | {"TERM": "xterm"}
        top = gilscope.launch(
            "top", target, "-f", INTERVAL, stdin=theirs, stdout=theirs, env=environment
        )
        heap_mib, drawn = [], b""
        for _ in range(READINGS):
            end = time.monotonic() + SECONDS / READINGS
            while time.monotonic() < end:
                drawn += screen.read(65536) if select.select([screen], [], [], 1)[0] else b""
            heap_mib.append(round(memory_mib(top, "RssAnon"), 1))
        peak_mib = memory_mib(top)
    os.close(theirs)
    figures(f"heap_mib={heap_mib}", peak_mib=peak_mib)

    assert b"HOT FUNCTIONS" in drawn and b"recycling_server.py" in drawn
    assert peak_mib < 128
    assert heap_mib[-1] - heap_mib[READINGS // 2 - 1] < 4
