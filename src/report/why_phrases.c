#include "report/why_phrases.h"

#include <stdio.h>

#include "analysis/modules.h"
#include "report/names.h"
#include "report/paragraph.h"

#define NAME_COLUMNS 48
#define PATH_COLUMNS 56
#define THREAD_COLUMNS 28
#define COMMAND_CHARACTERS 48

char *why_words_function(const struct frame *frame)
{
	const char *local = frame ? g_strrstr(frame->function, "<locals>.") : nullptr;

	if (!frame)
		return g_strdup("code with no Python frame");
	if (frame->kind == FRAME_PYTHON && !strcmp(frame->function, "<module>")) {
		g_autofree char *file = g_path_get_basename(frame->file);

		return paragraph_shorten(file, NAME_COLUMNS);
	}
	return paragraph_shorten(local ? local + strlen("<locals>.") : frame->function,
				 NAME_COLUMNS);
}

char *why_words_place(const struct frame *frame)
{
	g_autofree char *function = nullptr, *path = nullptr, *file = nullptr;

	if (!frame || !*frame->file)
		return why_words_function(frame);
	function = *frame->function == '<' ? paragraph_shorten(frame->function, NAME_COLUMNS)
					   : why_words_function(frame);
	path = frame->kind == FRAME_PYTHON ? modules_short_path(frame->file)
					   : g_path_get_basename(frame->file);
	file = paragraph_shorten(path, PATH_COLUMNS);
	if (!frame->line)
		return g_strdup_printf("%s (%s)", function, file);
	return g_strdup_printf("%s (%s:%d)", function, file, frame->line);
}

char *why_words_call_path(const struct origins *origins, const struct culprit *culprit)
{
	struct call_path path = culprits_call_path(origins, culprit);
	GString *text;

	if (path.count < 2 && !(path.cut && path.count))
		return nullptr;
	text = g_string_new(path.cut ? "(the stack was cut) > " : nullptr);
	for (unsigned i = 0; i < path.count; i++) {
		g_autofree char *function = why_words_function(path.frames[i]);

		g_string_append_printf(text, "%s%s", i ? " > " : "", function);
		if (!i && path.skipped)
			g_string_append_printf(text, " > (%u more)", path.skipped);
	}
	return g_string_free(text, FALSE);
}

char *why_words_thread(const struct thread_report *thread)
{
	g_autofree char *whole = names_thread(thread);
	g_autofree char *name = paragraph_shorten(whole, THREAD_COLUMNS);

	return thread->tid ? g_strdup_printf("thread %s (tid %d)", name, thread->tid)
			   : g_steal_pointer(&name);
}

char *why_words_process(const struct process_report *process)
{
	bool has_cmdline = process->cmdline && *process->cmdline;
	g_autofree char *name = text_command(has_cmdline ? process->cmdline : process->comm ?: "",
					     COMMAND_CHARACTERS);

	return g_strdup_printf("%s (pid %d)", name, process->pid);
}

char *why_words_meanwhile(const struct meanwhile *meanwhile)
{
	static const struct {
		const char *alone;
		const char *before_resource;
	} phrases[ACTIVITY_COUNT] = {
		[RUNNING_PYTHON] = {"running Python", nullptr},
		[RUNNING_NATIVE] = {"running native code", nullptr},
		[RUNNING_GC] = {"collecting garbage", nullptr},
		[RUNNING_KERNEL] = {"running in the kernel", nullptr},
		[SLEEP_LOCK] = {"waiting for another thread", "waiting to lock"},
		[SLEEP_NETWORK] = {"waiting on the network", "waiting on"},
		[SLEEP_DISK] = {"waiting on the disk", "waiting on"},
		[SLEEP_PIPE] = {"waiting on a pipe", "waiting on"},
		[SLEEP_TIMER] = {"sleeping", nullptr},
		[SLEEP_CHILD] = {"waiting for a child process", "waiting for child"},
		[SLEEP_POLL] = {"waiting in poll()", nullptr},
		[SLEEP_STOPPED] = {"being stopped or frozen", nullptr},
	};
	static const char *const states[STATE_COUNT] = {"running", "waiting for the GIL",
							"waiting for a CPU", "waiting"};
	g_autofree char *resource = nullptr;

	if (!meanwhile->resource || !phrases[meanwhile->activity].before_resource)
		return g_strdup(phrases[meanwhile->activity].alone ?: states[meanwhile->state]);
	resource = paragraph_shorten(meanwhile->resource, NAME_COLUMNS);
	return g_strdup_printf("%s %s", phrases[meanwhile->activity].before_resource, resource);
}

char *why_words_spending(const struct spending *spending)
{
	if (spending->role == WAIT_CONTENDED)
		return g_strdup("queueing for a lock or pool");
	if (spending->role == WAIT_UPSTREAM)
		return g_strdup("waiting for a busy thread");
	if (spending->state == STATE_ON_CPU && !spending->activity && !spending->culprit.frame)
		return g_strdup("running code that was not sampled");
	if (spending->activity == RUNNING_PYTHON &&
	    (!spending->culprit.frame || spending->culprit.frame->kind == FRAME_NATIVE))
		return g_strdup("running native code with the GIL");
	if (spending->state == STATE_ON_CPU && spending->page_faults)
		return g_strdup("page faults in the kernel");
	return why_words_meanwhile(
		&(struct meanwhile){spending->state, spending->activity, spending->resource, true});
}

struct figure why_words_percent(uint64_t part, uint64_t whole)
{
	double percent = 100.0 * (double)MIN(part, whole) / (double)MAX(whole, 1);
	struct figure figure;

	snprintf(figure.text, sizeof(figure.text), "%.*f%%", percent > 0 && percent < 1, percent);
	return figure;
}
