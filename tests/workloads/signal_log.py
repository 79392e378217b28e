"""Prints a line for each signal that it is delivered, and exits with 7 after a SIGUSR2.

With the argument `read`, it first reads a line. With `leave`, it first leaves its process group.
"""

import os
import signal
import sys

signals = {signal.SIGINT, signal.SIGTERM, signal.SIGHUP, signal.SIGUSR1, signal.SIGUSR2}
signal.pthread_sigmask(signal.SIG_BLOCK, signals)
if "leave" in sys.argv:
    os.setpgid(0, 0)
if "read" in sys.argv:
    print("read", input(), file=sys.stderr, flush=True)
print("ready", os.getpid(), file=sys.stderr, flush=True)
while (number := signal.sigwait(signals)) != signal.SIGUSR2:
    print("got", signal.Signals(number).name, file=sys.stderr, flush=True)
sys.exit(7)
