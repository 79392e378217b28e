"""Frees code that has just been hot, and sleeps in other code that takes its address.

Each pair's paths have the same length, and differ only after their first 1,500 characters.
"""

import marshal
import time

import protocol

NAP = 0.05


def marshalled(path):
    return marshal.dumps(compile("sleep(seconds)", path, "exec"))


def replace_hot_code(old, new):
    """Returns whether the new code had the old one's address."""
    brief, long = ({"sleep": time.sleep, "seconds": seconds} for seconds in (1e-5, NAP))
    code = marshal.loads(old)
    address = id(code)
    for _ in range(1500):
        exec(code, brief)
    del code
    code = marshal.loads(new)
    exec(code, long)
    return id(code) == address


protocol.ready()
paths = [[f"/{'d' * 1500}/{age}_{number}.py" for age in ("old", "new")] for number in range(3)]
reused = [replace_hot_code(marshalled(old), marshalled(new)) for old, new in paths]
protocol.done(successors=[new for _, new in paths], nap_s=NAP, reused=any(reused))
