/* stdout and stderr, written through base/write_queue.h. They have no fileno(). */
#pragma once

void streams_open(void);

/* Hands stdout's buffer to the queue. Reports the first failure to write to it, once. */
int streams_flush(void);

/* Waits until stdout and stderr are written, and reports a failure as streams_flush() does. */
int streams_finish(void);
