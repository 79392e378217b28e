"""One thread touches fresh pages, and one computes. Each counts its own page faults."""

import mmap
import resource
from typing import Dict

import protocol

PAGES = 5000


def touch(pages: int) -> None:
    with mmap.mmap(-1, pages * mmap.PAGESIZE) as memory:
        memory.madvise(mmap.MADV_NOHUGEPAGE)
        for page in range(pages):
            memory[page * mmap.PAGESIZE] = 1


def faults() -> int:
    usage = resource.getrusage(resource.RUSAGE_THREAD)
    return usage.ru_minflt + usage.ru_majflt


def job(pages: int) -> Dict[str, int]:
    before = faults()
    touch(pages)
    protocol.spin(0.02)
    return {"faults": faults() - before}


touch(PAGES)  # before the trace, so it must not count
protocol.run_workers(protocol.Worker("toucher", job, PAGES), protocol.Worker("spinner", job, 1))
