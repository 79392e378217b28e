"""Always has one forked child, which spends nearly all of its life giving its memory back."""

import os

from protocol import ready

ballast = b"x" * (200 << 20)
ready()
while True:
    child = os.fork() or os._exit(0)
    os.waitpid(child, 0)
