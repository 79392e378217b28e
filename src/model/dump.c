#include "model/dump.h"

static void thread_clear(void *thread)
{
	g_free(((struct dump_thread *)thread)->name);
	g_free(((struct dump_thread *)thread)->wait.resource);
}

struct dump_process *dump_process_new(int pid)
{
	struct dump_process *process = g_new0(struct dump_process, 1);

	process->pid = pid;
	process->threads = g_array_new(FALSE, TRUE, sizeof(struct dump_thread));
	g_array_set_clear_func(process->threads, thread_clear);
	process->gils = g_array_new(FALSE, TRUE, sizeof(struct dump_gil));
	return process;
}

void dump_process_free(struct dump_process *process)
{
	g_free(process->comm);
	g_free(process->python);
	g_array_unref(process->threads);
	g_array_unref(process->gils);
	g_free(process);
}

struct dump *dump_new(void)
{
	struct dump *dump = g_new0(struct dump, 1);

	dump->stacks = stack_table_new();
	dump->processes = g_ptr_array_new_with_free_func((GDestroyNotify)dump_process_free);
	return dump;
}

void dump_free(struct dump *dump)
{
	if (!dump)
		return;
	g_ptr_array_unref(dump->processes);
	stack_table_free(dump->stacks);
	g_free(dump);
}

GPtrArray *dump_deadlock_threads(const struct dump_process *process, unsigned deadlock)
{
	GPtrArray *threads = g_ptr_array_new();
	struct dump_thread *first = dump_thread_at(process, 0), *thread;

	while (first->wait.deadlock != deadlock)
		first++;
	thread = first;
	do {
		g_ptr_array_add(threads, thread);
		thread = dump_thread_at(process, thread->wait.holder);
	} while (thread != first);
	return threads;
}
