"""A thread holds the GIL until told; then a native thread runs on the stack that it left."""

import ctypes
import os
import sys
import threading
import time

from protocol import done, say


def hold_until_go():
    say("ready")
    ctypes.PyDLL(None).getchar()


# If the holder wins the race to start, the main thread waits for the GIL. It must still sleep.
sys.setswitchinterval(100)
holder = threading.Thread(target=hold_until_go)
holder.start()
holder.join()
# The stack is free only once the thread has left the kernel too.
while len(os.listdir("/proc/self/task")) > 1:
    time.sleep(0.001)

libc, thread = ctypes.CDLL(None), ctypes.c_ulong()
libc.pthread_create(ctypes.byref(thread), None, libc.usleep, ctypes.c_void_p(50_000))
libc.pthread_join(thread, None)
done(holder=holder.native_id, reused=thread.value == holder.ident)
