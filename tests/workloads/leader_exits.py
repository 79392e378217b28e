"""The main thread exits on the first line. Another thread contends on the second.

usage: leader_exits.py [BRIEF_THREADS], which the main thread runs just before it exits
"""

import ctypes
import os
import sys
import threading

from contention import contend

from protocol import done, listen, ready

# Unlike pthread_exit, this needs no unwinder.
SYS_EXIT = {"x86_64": 60, "aarch64": 93}[os.uname().machine]


def survive():
    leader_is_leaving.wait()
    listen()
    done(**contend())


leader_is_leaving = threading.Event()
threading.Thread(name="survivor", target=survive).start()
ready()
for _ in range(int(sys.argv[1]) if sys.argv[1:] else 0):
    brief = threading.Thread()
    brief.start()
    brief.join()
leader_is_leaving.set()
ctypes.CDLL(None).syscall(SYS_EXIT, 0)
