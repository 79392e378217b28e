/* Small reports for the tests of the writers, and a stream that collects what they write. */
#pragma once

#include <setjmp.h>
#include <stdarg.h>
#include <stddef.h>
#include <stdint.h>
#include <stdio.h>
#include <string.h>

#include <cmocka.h>
#include <jansson.h>

#include "model/report.h"

#define START_NS (1000 * NS_PER_SECOND)

static inline struct report *make_report(uint64_t window_ns)
{
	struct report *report = report_new();

	report->start_ns = START_NS;
	report->end_ns = START_NS + window_ns;
	report->settings.histogram_unit_ns = NS_PER_US;
	return report;
}

static inline struct process_report *make_process(struct report *report, int pid,
						  enum gil_source gil)
{
	struct process_report *process = process_report_new();

	g_ptr_array_add(report->processes, process);
	process->pid = pid;
	process->comm = g_strdup("app");
	process->python = gil == GIL_NOT_PYTHON ? nullptr : g_strdup("3.11.2");
	process->gil = gil;
	return process;
}

static inline struct thread_report *make_thread(struct process_report *process, int tid,
						const char *name)
{
	struct thread_report *thread = g_new0(struct thread_report, 1);

	g_ptr_array_add(process->threads, thread);
	thread->key = thread->tid = tid;
	thread->name = g_strdup(name);
	return thread;
}

static inline void spend(struct thread_report *thread, enum thread_state state, uint64_t ns)
{
	thread->state_ns[state] += ns;
	thread->wall_ns += ns;
}

/* What `statement` writes to the stream `out`. Free it. */
#define WRITTEN(statement)                                                                         \
	({                                                                                         \
		char *written;                                                                     \
		size_t written_size;                                                               \
		FILE *out = open_memstream(&written, &written_size);                               \
                                                                                                   \
		statement;                                                                         \
		fclose(out);                                                                       \
		written;                                                                           \
	})

#define assert_contains(text, part)                                                                \
	do {                                                                                       \
		if (!strstr(text, part))                                                           \
			fail_msg("no \"%s\" in:\n%s", part, text);                                 \
	} while (0)

/* Takes `text`. */
static inline json_t *parse(char *text)
{
	json_t *value = json_loads(text, JSON_REJECT_DUPLICATES, nullptr);

	free(text);
	assert_non_null(value);
	return value;
}

/* Follows a path such as "threads.0.name". nullptr if its last step is absent. */
static inline json_t *at(json_t *value, const char *path)
{
	g_auto(GStrv) steps = g_strsplit(path, ".", -1);

	for (char **step = steps; *step; step++) {
		assert_non_null(value);
		value = json_is_array(value) ? json_array_get(value, strtoul(*step, nullptr, 10))
					     : json_object_get(value, *step);
	}
	return value;
}

#define assert_integer_at(value, path, expected)                                                   \
	do {                                                                                       \
		assert_true(json_is_integer(at(value, path)));                                     \
		assert_int_equal(json_integer_value(at(value, path)), expected);                   \
	} while (0)
