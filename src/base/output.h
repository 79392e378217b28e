/*
 * An output file that appears whole or not at all, and that root can safely put in a directory that
 * others may write to. Each failure is logged here.
 */
#pragma once

#include <stdio.h>

struct output;

/* A descriptor, a character device or a FIFO is written in place, through base/write_queue.h. */
[[nodiscard]] int output_open(const char *path, struct output **output);

/* An O_PATH descriptor of a directory, reached with the same care as a file's; or an errno. */
[[nodiscard]] int output_open_directory(const char *path);

/* The descriptor that "-", /dev/stdout, /dev/stderr or /dev/fd/N stands for; else -1. */
int output_descriptor(const char *path);

/* Gives a new file mode 0644, whatever the umask and the mode of the file that it replaces. */
void output_make_public(struct output *output);

/* Whether a pipe's reader is so far behind that the event loop should write no more for now. */
bool output_is_full(const struct output *output);

/* Whether a write has failed, so that output_commit() will. */
bool output_has_failed(const struct output *output);

/* Writers need not check this stream: its first error is kept for output_commit(). */
FILE *output_stream(struct output *output);

/* Once only. On failure, a file that had the name before is untouched. */
[[nodiscard]] int output_commit(struct output *output);

/* The same, but without waiting for a pipe's reader. */
[[nodiscard]] int output_commit_queued(struct output *output);

/* Discards the file unless it was committed. */
void output_free(struct output *output);
