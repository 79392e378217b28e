"""Two threads spin far below callers that they never return to, whose pages therefore go cold.

usage: cold_callers.py DEPTH
"""

import sys
import threading

import protocol

DEPTH = int(sys.argv[1])


def leaf():
    for _ in range(20_000):
        pass


def spin():
    while True:
        leaf()


def descend(depth):
    """Each level passes through C, so the native stack is several pages deep too."""
    if depth:
        list(map(descend, [depth - 1]))
    spin()


for number in range(2):
    threading.Thread(target=descend, args=[DEPTH], name=f"spinner{number}", daemon=True).start()
protocol.ready()
