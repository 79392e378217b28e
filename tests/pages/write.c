/* usage: write-pages shop|markup|deep|empty|large DIRECTORY. Constructed runs for test_pages.py. */
#include "../unit/profiles.h"

#include "report/diff_html.h"
#include "report/html.h"
#include "report/svg.h"

#define SERVE "handle_request@pkg/gunicorn/workers/sync.py "
#define DUMPS " dumps@std/json/__init__.py"
#define MARKUP "</script><img src=x onerror=alert(1)>]]><!--&\"'"
#define LARGE_STACKS 50000
#define LARGE_THREADS 32

/* 20 s of work and 10 s of idling. In the repaired shop `fetch` no longer keeps the GIL. */
static void make_shop(struct case_file *file, bool repaired)
{
	static const char fetch[] = SERVE "checkout fetch@/srv/shop/db.py:5";
	struct thread_report *holder = add_thread(file, "holder");
	struct thread_report *waiter = add_thread(file, "waiter");
	struct state_slice slices[] = {
		{START_NS, START_NS + WINDOW_NS / 2, {[STATE_ON_CPU] = 1000 * MS}},
		{START_NS + WINDOW_NS / 2, START_NS + WINDOW_NS, {[STATE_ON_CPU] = 4000 * MS}},
	};

	if (repaired)
		sleeps(file, holder, fetch, SLEEP_NETWORK, 6000);
	else
		blocks(file, holder, stack_of(file, fetch), waiter, stack_of(file, SERVE "ping"),
		       6000);
	spends(file, waiter, STATE_ON_CPU, stack_of(file, SERVE "render" DUMPS), 3000);
	sleeps(file, add_thread(file, "spare"), "_worker@std/concurrent/futures/thread.py",
	       SLEEP_LOCK, 10000);
	file->process->histograms[HISTOGRAM_GIL_WAIT] =
		(struct histogram){100, 6000 * MS, {[10] = 99, [20] = 1}};

	add_process(file, 200, GIL_SCHEDULER);
	spends(file, add_thread(file, "cron"), STATE_ON_CPU, stack_of(file, "export" DUMPS), 5000);
	g_array_append_vals(file->process->history, slices, G_N_ELEMENTS(slices));
	file->report->losses[LOSS_STACKS] = 17;
	file->report->exact_stop_ns = 2 * MS;
}

static void make_markup(struct case_file *file, bool repaired)
{
	uint32_t stack = call(file, call(file, EMPTY_STACK, "\x01\xef\xbf\xbf", "/srv/a.py"),
			      "function" MARKUP, "/srv/file" MARKUP);
	struct thread_report *holder = add_thread(file, "thread" MARKUP);

	file->process->cmdline = g_strdup("command" MARKUP);
	blocks(file, holder, stack, add_thread(file, MARKUP), stack, repaired ? 1000 : 5000);
	add_process(file, 200, GIL_SCHEDULER);
	g_free(file->process->comm);
	file->process->comm = g_strdup("comm" MARKUP);
	sleeps(file, add_thread(file, MARKUP), "query", SLEEP_DISK, 1000)->resource = MARKUP;
}

static void make_deep(struct case_file *file)
{
	uint32_t stack = EMPTY_STACK;

	for (int depth = 0; depth < 40; depth++)
		stack = call(file, stack, "middleware", PACKAGES "django/utils/deprecation.py");
	spends(file, add_thread(file, "main"), STATE_ON_CPU,
	       call(file, stack, "view", "/srv/app.py"), 1000);
}

/* 25 frames that all share, 14 that fork, of which one has a name of its own, and one leaf. */
static uint32_t large_stack(struct case_file *file, int number)
{
	uint32_t stack = EMPTY_STACK;

	for (int depth = 0; depth < 39; depth++) {
		int fork = depth < 25 ? 0 : number % (depth < 30 ? 1 << (depth - 23) : 997);
		char function[48], path[64];

		snprintf(function, sizeof(function), "Component%d.handle_step_%d", depth,
			 depth == 35 ? number : fork);
		snprintf(path, sizeof(path), "/srv/large/package%d/module%d.py", depth, fork);
		stack = call(file, stack, function, path);
	}
	return call(file, stack, "hot_leaf", "/srv/large/leaf.py");
}

/* Each stack is in three states, on threads chosen at random: 300 s in all. */
static void make_large(struct case_file *file, bool repaired)
{
	g_autoptr(GRand) random = g_rand_new_with_seed(repaired);

	for (int i = 0; i < LARGE_THREADS; i++)
		add_thread(file, "worker");
	for (int i = 0; i < LARGE_STACKS; i++) {
		uint32_t stack = large_stack(file, i);

		for (int state = 0; state < STATE_SLEEP; state++)
			spends(file,
			       file->process->threads
				       ->pdata[g_rand_int_range(random, 0, LARGE_THREADS)],
			       state, stack, i % 2 ? 3 : 1);
	}
}

/* Fills the views that are parts of the wall view. */
static void split_wall(struct case_file *file)
{
	GArray **rows = file->profile->rows;

	for (unsigned i = 0; i < rows[VIEW_WALL]->len; i++) {
		struct profile_row row = g_array_index(rows[VIEW_WALL], struct profile_row, i);

		if (row.state != STATE_ON_CPU)
			g_array_append_val(rows[VIEW_OFFCPU], row);
		row.stack = stack_parent(file->stacks, row.stack);
		if (row.state <= STATE_GIL_WAIT)
			g_array_append_val(
				rows[row.state == STATE_ON_CPU ? VIEW_CPU : VIEW_GIL_WAIT], row);
	}
}

static struct case_file *make(const char *name, bool repaired)
{
	struct case_file *file;

	open_case((void **)&file);
	file->short_lived = true;
	file->report->settings.sample_hz = 99;
	if (!strcmp(name, "shop"))
		make_shop(file, repaired);
	else if (!strcmp(name, "markup"))
		make_markup(file, repaired);
	else if (!strcmp(name, "deep"))
		make_deep(file);
	else if (!strcmp(name, "large"))
		make_large(file, repaired);
	split_wall(file);
	diagnose(file);
	return file;
}

static FILE *create(const char *directory, const char *name)
{
	g_autofree char *path = g_build_filename(directory, name, nullptr);
	FILE *out = fopen(path, "we");

	assert_non_null(out);
	return out;
}

int main(int argc, char **argv)
{
	struct case_file *before = make(argv[1], false), *after = make(argv[1], true);
	struct results results = {.profile = before->profile, .diagnosis = before->diagnosis};
	struct diff *diff = diff_new(before->diagnosis, after->diagnosis, nullptr);

	svg_write(create(argv[2], "run.svg"), &results);
	html_write(create(argv[2], "run.html"), &results);
	diff_html_write(create(argv[2], "diff.html"), diff);
	return fflush(nullptr) ? EXIT_FAILURE : EXIT_SUCCESS;
}
