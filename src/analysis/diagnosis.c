#include "analysis/diagnosis.h"

#include "base/compare.h"
#include "model/sums.h"

static void process_rows_free(void *pointer)
{
	struct process_rows *rows = pointer;

	for (int view = 0; view < VIEW_COUNT; view++)
		g_ptr_array_unref(rows->rows[view]);
	g_free(rows);
}

static GHashTable *rows_by_process(const struct profile *profile)
{
	GHashTable *table = g_hash_table_new_full(NULL, NULL, NULL, process_rows_free);
	const GPtrArray *processes = profile->report->processes;

	for (unsigned i = 0; i < processes->len; i++) {
		struct process_rows *rows = g_new(struct process_rows, 1);

		rows->process = processes->pdata[i];
		for (int view = 0; view < VIEW_COUNT; view++)
			rows->rows[view] = g_ptr_array_new();
		g_hash_table_insert(table, processes->pdata[i], rows);
	}
	for (int view = 0; view < VIEW_COUNT; view++) {
		for (unsigned i = 0; i < profile->rows[view]->len; i++) {
			struct profile_row *row =
				&g_array_index(profile->rows[view], struct profile_row, i);
			struct process_rows *rows = g_hash_table_lookup(table, row->process);

			g_ptr_array_add(rows->rows[view], row);
		}
	}
	return table;
}

static int by_cost(const void *left, const void *right)
{
	return COMPARE(((const struct finding *)right)->cost_ns,
		       ((const struct finding *)left)->cost_ns);
}

uint64_t diagnosis_problem_cost_ns(const GPtrArray *problem)
{
	uint64_t cost_ns = 0;

	for (unsigned i = 0; i < problem->len; i++)
		cost_ns += ((const struct finding *)problem->pdata[i])->cost_ns;
	return cost_ns;
}

static int by_problem_cost(const void *left, const void *right)
{
	return COMPARE(diagnosis_problem_cost_ns(*(GPtrArray *const *)right),
		       diagnosis_problem_cost_ns(*(GPtrArray *const *)left));
}

/* A lack of CPU is one problem, whatever code suffers it. */
static char *problem_key(const struct finding *finding)
{
	const struct frame *frame = finding->culprits.top[0].frame;

	if (!frame || finding->kind == FINDING_CPU_STARVED)
		return g_strdup(finding_kind_name(finding->kind));
	return g_strjoin("\n", finding_kind_name(finding->kind), frame->function, frame->file,
			 NULL);
}

static GPtrArray *group_problems(GArray *findings)
{
	g_autoptr(GHashTable) by_key = g_hash_table_new_full(g_str_hash, g_str_equal, g_free, NULL);
	GPtrArray *problems = g_ptr_array_new_with_free_func((GDestroyNotify)g_ptr_array_unref);

	for (unsigned i = 0; i < findings->len; i++) {
		struct finding *finding = &g_array_index(findings, struct finding, i);
		g_autofree char *key = problem_key(finding);
		GPtrArray *problem = g_hash_table_lookup(by_key, key);

		if (!problem) {
			problem = g_ptr_array_new();
			g_ptr_array_add(problems, problem);
			g_hash_table_insert(by_key, g_steal_pointer(&key), problem);
		}
		g_ptr_array_add(problem, finding);
	}
	g_ptr_array_sort(problems, by_problem_cost);
	return problems;
}

static bool has_python(const struct report *report)
{
	for (unsigned i = 0; i < report->processes->len; i++)
		if (((struct process_report *)report->processes->pdata[i])->gil != GIL_NOT_PYTHON)
			return true;
	return false;
}

static void find_busiest(struct diagnosis *diagnosis, const struct process_report *process)
{
	for (unsigned i = 0; i < process->threads->len; i++) {
		const struct thread_report *thread = process->threads->pdata[i];
		const struct thread_report *busiest = diagnosis->busiest;

		if (!thread->folded &&
		    (!busiest || thread->state_ns[STATE_ON_CPU] > busiest->state_ns[STATE_ON_CPU]))
			diagnosis->busiest = thread;
	}
}

struct diagnosis *diagnosis_new(const struct profile *profile)
{
	struct diagnosis *diagnosis = g_new0(struct diagnosis, 1);
	const struct report *report = diagnosis->report = profile->report;
	g_autoptr(GHashTable) table = rows_by_process(profile);
	g_autoptr(GPtrArray) running = g_ptr_array_new();
	g_autoptr(GPtrArray) sleeping = g_ptr_array_new();
	bool python_only = has_python(report);

	diagnosis->findings = g_array_new(FALSE, FALSE, sizeof(struct finding));
	for (unsigned i = 0; i < report->processes->len; i++) {
		const struct process_rows *rows =
			g_hash_table_lookup(table, report->processes->pdata[i]);
		const GPtrArray *off_cpu = rows->rows[VIEW_OFFCPU];

		if (python_only && rows->process->gil == GIL_NOT_PYTHON)
			continue;
		diagnosis->unexplained_ns += findings_add(diagnosis->findings, profile, rows);
		sums_add_threads(&diagnosis->sum, rows->process->threads);
		find_busiest(diagnosis, rows->process);
		g_ptr_array_extend(running, rows->rows[VIEW_CPU], NULL, NULL);
		for (unsigned j = 0; j < off_cpu->len; j++)
			if (stack_ends_in(profile->stacks,
					  ((const struct profile_row *)off_cpu->pdata[j])->stack,
					  state_label(STATE_SLEEP)))
				g_ptr_array_add(sleeping, off_cpu->pdata[j]);
	}
	g_array_sort(diagnosis->findings, by_cost);
	diagnosis->problems = group_problems(diagnosis->findings);
	diagnosis->running = culprits_rank(profile->stacks, running);
	diagnosis->sleeping = culprits_rank(profile->stacks, sleeping);
	return diagnosis;
}

void diagnosis_free(struct diagnosis *diagnosis)
{
	g_ptr_array_unref(diagnosis->problems);
	g_array_unref(diagnosis->findings);
	g_free(diagnosis);
}
