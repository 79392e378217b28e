"""endless_code.py exec|fork NAME_BYTES: each line gives a count of new call chains to sleep in.

Every function has a name of its own. With `fork`, each chain runs in a process of its own.
"""

import itertools
import os
import sys
import time

from protocol import listen, say

DEPTH = 10
forks, name_bytes = sys.argv[1] == "fork", int(sys.argv[2])
numbers = itertools.count()


def run_new_chain():
    names = [f"f{next(numbers)}".ljust(name_bytes, "_") for _ in range(DEPTH)]
    calls = [f"{name}()" for name in names[1:]] + ["sleep(0.0005)"]
    source = "".join(f"def {name}(): {call}\n" for name, call in zip(names, calls))
    if forks and os.fork():
        os.wait()
        return
    exec(compile(f"{source}{names[0]}()", f"{names[0]}.py", "exec"), {"sleep": time.sleep})
    if forks:
        os._exit(0)


say("ready", pid=os.getpid())
while True:
    for _ in range(int(listen())):
        run_new_chain()
    say("done")
