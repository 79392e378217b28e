#include "live/registry.h"

#include <string.h>

/* A prime: the remainder keeps too few bits to undo address-space randomization. */
#define GIL_ID_MODULUS 65521

static void seen_counts_free(struct seen_counts *seen)
{
	g_free(seen->fine_waits);
	g_free(seen);
}

static void thread_free(struct traced_thread *thread)
{
	g_clear_pointer(&thread->seen, seen_counts_free);
	g_clear_pointer(&thread->wait_lengths, g_array_unref);
	for (int kind = 0; kind < HISTOGRAM_COUNT; kind++)
		g_free(thread->histograms[kind]);
	g_free(thread->name);
	g_free(thread);
}

static void process_free(struct traced_process *process)
{
	for (unsigned i = 0; i < process->threads->len; i++)
		thread_free(process->threads->pdata[i]);
	g_ptr_array_unref(process->threads);
	cpu_quota_clear(&process->quota);
	g_free(process->cmdline);
	g_free(process->python_version);
	g_free(process);
}

void registry_init(struct registry *registry)
{
	*registry = (struct registry){
		.processes = g_ptr_array_new(),
		.processes_by_key = g_hash_table_new(nullptr, nullptr),
		.threads_by_key = g_hash_table_new(nullptr, nullptr),
	};
}

void registry_clear(struct registry *registry)
{
	for (unsigned i = 0; i < registry->processes->len; i++)
		process_free(registry->processes->pdata[i]);
	g_ptr_array_unref(registry->processes);
	g_hash_table_unref(registry->processes_by_key);
	g_hash_table_unref(registry->threads_by_key);
}

struct traced_process *registry_process(const struct registry *registry, uint64_t key)
{
	return g_hash_table_lookup(registry->processes_by_key, GSIZE_TO_POINTER(key));
}

struct traced_thread *registry_thread(const struct registry *registry, uint64_t key)
{
	return g_hash_table_lookup(registry->threads_by_key, GSIZE_TO_POINTER(key));
}

static struct traced_process *add_process(struct registry *registry,
					  const struct thread_identity *identity)
{
	struct traced_process *process = registry_process(registry, identity->process_key);

	if (!process) {
		process = g_new0(struct traced_process, 1);
		process->key = identity->process_key;
		process->pid = (int)identity->pid;
		process->image = identity->image;
		process->gil = GIL_NOT_PYTHON;
		process->threads = g_ptr_array_new();
		g_ptr_array_add(registry->processes, process);
		g_hash_table_insert(registry->processes_by_key, GSIZE_TO_POINTER(process->key),
				    process);
	}
	/* A record from before an exec can come after one from after it. */
	if ((int64_t)(identity->image - process->image) >= 0) {
		process->image = identity->image;
		memcpy(process->comm, identity->process_comm, COMM_SIZE);
	}
	return process;
}

static struct traced_thread *add_thread(struct traced_process *process)
{
	struct traced_thread *thread = g_new0(struct traced_thread, 1);

	thread->process = process;
	g_ptr_array_add(process->threads, thread);
	return thread;
}

struct traced_thread *registry_add_thread(struct registry *registry,
					  const struct thread_identity *identity)
{
	struct traced_process *process = add_process(registry, identity);
	struct traced_thread *thread = registry_thread(registry, identity->key);

	/* A thread that comes back into the cgroup is counted from zero again. */
	if (!thread || (thread->end_ns && identity->start_ns > thread->end_ns)) {
		thread = add_thread(process);
		thread->seen = g_new0(struct seen_counts, 1);
		g_hash_table_insert(registry->threads_by_key, GSIZE_TO_POINTER(identity->key),
				    thread);
		process->live_threads++;
		registry->live_threads++;
	} else if ((int64_t)(identity->image - thread->identity.image) < 0) {
		return thread;
	} else if (identity->image != thread->identity.image) {
		g_clear_pointer(&thread->name, g_free);
	}
	thread->identity = *identity;
	return thread;
}

void registry_end_thread(struct registry *registry, struct traced_thread *thread, uint64_t end_ns)
{
	thread->end_ns = end_ns;
	g_clear_pointer(&thread->seen, seen_counts_free);
	thread->process->live_threads--;
	registry->live_threads--;
	registry->exited_threads++;
}

static void remove_threads(struct registry *registry, struct traced_process *process)
{
	unsigned kept = 0;

	for (unsigned i = 0; i < process->threads->len; i++) {
		struct traced_thread *thread = process->threads->pdata[i];

		if (!thread->is_done) {
			process->threads->pdata[kept++] = thread;
			continue;
		}
		registry->exited_threads--;
		if (registry_thread(registry, thread->identity.key) == thread)
			g_hash_table_remove(registry->threads_by_key,
					    GSIZE_TO_POINTER(thread->identity.key));
		thread_free(thread);
	}
	g_ptr_array_set_size(process->threads, (int)kept);
}

void registry_remove_done(struct registry *registry)
{
	unsigned kept = 0;

	for (unsigned i = 0; i < registry->processes->len; i++) {
		struct traced_process *process = registry->processes->pdata[i];

		remove_threads(registry, process);
		if (process->threads->len || process->watch.image) {
			registry->processes->pdata[kept++] = process;
			continue;
		}
		g_hash_table_remove(registry->processes_by_key, GSIZE_TO_POINTER(process->key));
		process_free(process);
	}
	g_ptr_array_set_size(registry->processes, (int)kept);
}

uint64_t traced_gil_id(const struct traced_thread *thread, uint64_t address)
{
	return address ? thread->identity.image + (address >> 3) % GIL_ID_MODULUS : 0;
}

static char *comm_text(const char comm[COMM_SIZE])
{
	return g_utf8_make_valid(comm, (gssize)strnlen(comm, COMM_SIZE));
}

char *registry_thread_name(const struct traced_thread *thread)
{
	return thread->name ? g_strdup(thread->name) : comm_text(thread->identity.comm);
}

char *registry_process_name(const struct traced_process *process)
{
	return comm_text(process->comm);
}
