"""contention.py after one brief thread, whose start makes gilscope look for a new interpreter."""

import threading

from contention import contend

from protocol import done, ready

threading.Thread().start()
ready()
done(**contend())
