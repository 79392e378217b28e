/* The parts that `why` builds its sentences from. Results are printable; free them. */
#pragma once

#include "analysis/findings.h"
#include "base/text.h"

/* "function (file:line)", with a short path. */
char *why_words_place(const struct frame *frame);

/* The function alone, without the "<locals>" that qualify it. */
char *why_words_function(const struct frame *frame);

/* "view > load > parse"; nullptr if the culprit is its own entry point, on a whole stack. */
char *why_words_call_path(const struct origins *origins, const struct culprit *culprit);

/* "thread NAME (tid N)". */
char *why_words_thread(const struct thread_report *thread);

/* The command line, or else the name, and "(pid N)". */
char *why_words_process(const struct process_report *process);

/* Such as "running Python" or "waiting on 127.0.0.1:5432". */
char *why_words_spending(const struct spending *spending);
char *why_words_meanwhile(const struct meanwhile *meanwhile);

/* "78%", or "0.4%" below one. */
struct figure why_words_percent(uint64_t part, uint64_t whole);
