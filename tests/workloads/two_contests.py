"""two_contests.py: two threads fight over the GIL, and two more after the next line."""

from contention import contend

from protocol import done, listen, ready, say

ready()
say("done", **contend("first"))
listen()
done(**contend("second"))
