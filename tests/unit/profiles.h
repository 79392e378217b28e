/* Constructed profiles of ten seconds, for the tests of the diagnosis. Times are milliseconds. */
#pragma once

#include "reports.h"

#include "base/text.h"
#include "report/why_json.h"
#include "report/why_text.h"
#include "report/why_words.h"

#define MS NS_PER_MS
#define WINDOW_NS (10000 * MS)
#define LIBRARY "/usr/lib/python3.11/"
#define PACKAGES "/venv/lib/python3.11/site-packages/"
#define TEST(name) cmocka_unit_test_setup_teardown(name, open_case, close_case)

struct case_file {
	struct profile *profile;
	struct report *report;
	struct stack_table *stacks;
	struct process_report *process; /* the latest */
	struct diagnosis *diagnosis;
	const char *const *apps;
	bool short_lived; /* threads do not sleep for the rest of the window */
};

static inline void add_process(struct case_file *file, int pid, enum gil_source gil)
{
	file->process = make_process(file->report, pid, gil);
	file->process->switch_interval_ns = 5 * MS;
}

static inline int open_case(void **state)
{
	struct case_file *file = *state = g_new0(struct case_file, 1);

	file->stacks = stack_table_new();
	file->report = make_report(WINDOW_NS);
	file->profile = profile_new(file->report, file->stacks);
	add_process(file, 100, GIL_SCHEDULER);
	return 0;
}

static inline int close_case(void **state)
{
	struct case_file *file = *state;

	diagnosis_free(file->diagnosis);
	report_free(file->report);
	profile_free(file->profile);
	stack_table_free(file->stacks);
	g_free(file);
	return 0;
}

static inline uint32_t call(struct case_file *file, uint32_t caller, const char *function,
			    const char *path)
{
	return stack_push(file->stacks, caller,
			  &(struct frame){.function = function, .file = path, .line = 7});
}

static inline uint32_t own(struct case_file *file, const char *function)
{
	return call(file, EMPTY_STACK, function, "/srv/app.py");
}

/*
 * Frames, outermost first, as "function[@path][:line]" with a space between. A path may start with
 * "std/" or "pkg/", and is /srv/app.py if it is left out. A coroutine's name starts with "*".
 */
static inline uint32_t stack_of(struct case_file *file, const char *text)
{
	g_auto(GStrv) words = g_strsplit(text, " ", -1);
	uint32_t stack = EMPTY_STACK;

	for (char **word = words; *word; word++) {
		char *line = strchr(*word, ':'), *at = strchr(*word, '@');
		g_autoptr(GString) path = nullptr;

		if (line)
			*line++ = '\0';
		if (at)
			*at++ = '\0';
		path = g_string_new(at ?: "/srv/app.py");
		g_string_replace(path, "std/", LIBRARY, 1);
		g_string_replace(path, "pkg/", PACKAGES, 1);
		stack = stack_push(
			file->stacks, stack,
			&(struct frame){.function = *word + (**word == '*'),
					.file = path->str,
					.line = line ? (int)strtol(line, nullptr, 10) : 7,
					.coroutine = **word == '*'});
	}
	return stack;
}

static inline struct thread_report *add_thread(struct case_file *file, const char *name)
{
	struct process_report *process = file->process;

	return make_thread(process, process->pid + (int)process->threads->len, name);
}

/* The row is valid until the next is added. */
static inline struct profile_row *add(struct case_file *file, enum view view,
				      const struct thread_report *thread, uint32_t stack,
				      uint32_t tags, uint64_t ms)
{
	GArray *rows = file->profile->rows[view];
	struct profile_row row = {.process = file->process,
				  .thread = thread,
				  .stack = stack,
				  .tags = tags,
				  .ns = ms * MS};

	g_array_append_val(rows, row);
	return &g_array_index(rows, struct profile_row, rows->len - 1);
}

static inline struct profile_row *spends(struct case_file *file, struct thread_report *thread,
					 enum thread_state state, uint32_t stack, uint64_t ms)
{
	struct profile_row *row =
		add(file, VIEW_WALL, thread,
		    stack_push_label(file->stacks, stack, state_label(state)), 0, ms);

	spend(thread, state, ms * MS);
	row->state = state;
	row->count = 100;
	return row;
}

static inline struct profile_row *runs(struct case_file *file, struct thread_report *thread,
				       uint32_t stack, uint32_t tags, uint64_t ms)
{
	struct profile_row *row = spends(file, thread, STATE_ON_CPU, stack, ms);

	row->tags = tags | IN_HOLD;
	row->activity = tags & IN_GC ? RUNNING_GC : RUNNING_PYTHON;
	add(file, VIEW_CPU, thread, stack, row->tags, ms);
	add(file, VIEW_GIL_HELD, thread, stack, row->tags, ms);
	return row;
}

static inline struct profile_row *sleeps(struct case_file *file, struct thread_report *thread,
					 const char *stack, enum activity reason, uint64_t ms)
{
	struct profile_row *row = spends(file, thread, STATE_SLEEP, stack_of(file, stack), ms);

	thread->counters[sleep_counter(reason)] += ms * MS;
	row->activity = reason;
	return row;
}

/* One thread sleeps with the GIL while another waits for it: a blocked-holding finding. */
static inline void blocks(struct case_file *file, struct thread_report *holder, uint32_t held_at,
			  struct thread_report *waiter, uint32_t waited_at, uint64_t ms)
{
	const uint32_t tags = IN_HOLD | IN_BLOCKED_HOLD;

	spends(file, holder, STATE_SLEEP, held_at, ms)->tags = tags;
	add(file, VIEW_GIL_BLAME, holder, held_at, tags, ms)->state = STATE_SLEEP;
	add(file, VIEW_GIL_HELD, holder, held_at, tags, ms)->state = STATE_SLEEP;
	waiter->gil_waits += spends(file, waiter, STATE_GIL_WAIT, waited_at, ms)->count;
}

static inline void fill_window(struct case_file *file)
{
	struct process_report *latest = file->process;

	for (unsigned i = 0; i < file->report->processes->len; i++) {
		file->process = file->report->processes->pdata[i];
		for (unsigned j = 0; j < file->process->threads->len; j++) {
			struct thread_report *thread = file->process->threads->pdata[j];

			if (thread->wall_ns < WINDOW_NS)
				sleeps(file, thread, "select@std/selectors.py", SLEEP_POLL,
				       (WINDOW_NS - thread->wall_ns) / MS);
		}
	}
	file->process = latest;
}

static inline const struct diagnosis *diagnose(struct case_file *file)
{
	if (!file->short_lived)
		fill_window(file);
	diagnosis_free(file->diagnosis);
	return file->diagnosis = diagnosis_new(file->profile, file->apps);
}

/* A "kind function milliseconds" for each finding. Free it. */
static inline char *list_findings(struct case_file *file)
{
	const struct diagnosis *diagnosis = diagnose(file);
	GString *found = g_string_new(nullptr);

	for (unsigned i = 0; i < diagnosis->findings->len; i++) {
		const struct finding *finding = diagnosis_finding(diagnosis, i);
		const struct frame *frame = finding->culprits.top[0].frame;

		g_string_append_printf(found, "%s%s %s %d", i ? ", " : "",
				       finding_kind_name(finding->kind),
				       frame ? frame->function : "?", (int)(finding->cost_ns / MS));
	}
	return g_string_free(found, FALSE);
}

#define assert_findings(file, expected)                                                            \
	do {                                                                                       \
		g_autofree char *found = list_findings(file);                                      \
		assert_string_equal(found, expected);                                              \
	} while (0)

static inline char *screen_of(struct case_file *file)
{
	char *text = WRITTEN(why_text_write(out, diagnose(file)));
	g_auto(GStrv) lines = g_strsplit(text, "\n", -1);

	assert_in_range(g_strv_length(lines), 2, 80);
	for (char **line = lines; *line; line++)
		assert_in_range(text_width(*line), 0, 80);
	return text;
}

/* Wherever the text wraps. */
#define assert_says(file, part)                                                                    \
	do {                                                                                       \
		g_autofree char *screen = screen_of(file);                                         \
		g_auto(GStrv) words = g_regex_split_simple("\\s+", screen, 0, 0);                  \
		g_autofree char *said = g_strjoinv(" ", words);                                    \
		assert_contains(said, part);                                                       \
	} while (0)

static inline json_t *json_of(struct case_file *file)
{
	return parse(WRITTEN(why_json_write(out, diagnose(file))));
}

#define assert_text_at(value, path, expected)                                                      \
	assert_string_equal(json_string_value(at(value, path)) ?: "(none)", expected)
