"""Has more executable mappings than fit in an unwind layout.

usage: many_mappings.py COUNT
"""

import mmap
import sys

import protocol

mappings = [
    mmap.mmap(-1, mmap.PAGESIZE, mmap.MAP_SHARED, mmap.PROT_READ | mmap.PROT_EXEC)
    for _ in range(int(sys.argv[1]))
]
protocol.ready()
