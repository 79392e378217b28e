/*
 * Keeps the stack of each id, within a limit. To free memory it starts a generation, in which the
 * BPF side defines its ids again, and one collection later drops all that was not defined or used.
 */
#include "resolve/resolver.h"

#include "resolve/namer.h"

#define TABLE_BYTES (12 << 20)
#define CODE_BYTES (10 << 20)
#define WAITING_BYTES (2 << 20)
#define MAX_IDS 100000

/* In percent of the limits. A generation starts when the use has doubled, within these bounds. */
#define MIN_COLLECTED_USE 10
#define MAX_COLLECTED_USE 50

/* The ids of user-space walks end in this, and those of the kernel in STACK_ID_BITS. */
#define WALKED_ID_BITS (STACK_ID_BITS - 1)

struct resolver {
	struct namer namer;
	GHashTable *entries; /* a struct entry, packed into the pointer, by id */
	GHashTable *waiting; /* by id, the records of images that have not been added yet */
	size_t waiting_bytes;
	bool is_limited;
	uint64_t refused;
	uint64_t refused_before; /* this generation */
	uint32_t generation;
	uint32_t sweeps;
	bool sweep_is_due;
	size_t next_use; /* at which a generation starts */
};

union entry {
	struct {
		uint32_t stack;
		uint32_t generation; /* in which it was last defined or used */
	};
	void *packed;
};

struct resolver *resolver_new(struct stack_table *stacks, struct native *native)
{
	struct resolver *resolver = g_new0(struct resolver, 1);

	namer_init(&resolver->namer, stacks, native);
	resolver->entries = g_hash_table_new(nullptr, nullptr);
	resolver->waiting = g_hash_table_new_full(nullptr, nullptr, nullptr, g_free);
	resolver->next_use = MIN_COLLECTED_USE;
	return resolver;
}

void resolver_free(struct resolver *resolver)
{
	if (!resolver)
		return;
	g_hash_table_unref(resolver->waiting);
	g_hash_table_unref(resolver->entries);
	namer_clear(&resolver->namer);
	g_free(resolver);
}

void resolver_limit_memory(struct resolver *resolver)
{
	resolver->is_limited = true;
	stack_table_set_limit(resolver->namer.stacks, TABLE_BYTES);
	codes_set_limit(resolver->namer.codes, CODE_BYTES);
}

uint64_t resolver_stacks_refused(const struct resolver *resolver)
{
	return resolver->refused;
}

static void put_entry(struct resolver *resolver, uint64_t id, uint32_t stack)
{
	g_hash_table_insert(resolver->entries, GSIZE_TO_POINTER(id),
			    (union entry){{stack, resolver->generation}}.packed);
}

/* Counts as a use. */
static bool find_entry(struct resolver *resolver, uint64_t id, uint32_t *stack)
{
	union entry entry;

	if (!g_hash_table_lookup_extended(resolver->entries, GSIZE_TO_POINTER(id), nullptr,
					  &entry.packed))
		return false;
	if (entry.generation != resolver->generation)
		put_entry(resolver, id, entry.stack);
	*stack = entry.stack;
	return true;
}

static bool has_room_for_id(const struct resolver *resolver)
{
	return !resolver->is_limited || g_hash_table_size(resolver->entries) < MAX_IDS;
}

/* A refused id gets no entry, so that it can be defined once there is room. */
static void keep_stack(struct resolver *resolver, uint64_t id, uint32_t stack)
{
	if (stack_ends_in(resolver->namer.stacks, stack, LABEL_PAST_LIMIT) ||
	    !has_room_for_id(resolver))
		resolver->refused++;
	else
		put_entry(resolver, id, stack);
}

static void define_stack(struct resolver *resolver, const struct stack_header *record)
{
	if (has_room_for_id(resolver))
		keep_stack(resolver, record->id, namer_name_record(&resolver->namer, record));
	else
		resolver->refused++;
}

static size_t record_size(const struct stack_header *header)
{
	return sizeof(*header) + header->python_count * sizeof(struct python_frame) +
	       header->native_count * sizeof(struct native_frame) +
	       header->kernel_count * sizeof(__u64);
}

/* Of one image, or with nullptr of all. */
static void define_waiting(struct resolver *resolver, const uint64_t *image)
{
	const struct stack_header *record;
	GHashTableIter records;

	g_hash_table_iter_init(&records, resolver->waiting);
	while (g_hash_table_iter_next(&records, nullptr, (void **)&record)) {
		if (image && record->image != *image)
			continue;
		define_stack(resolver, record);
		resolver->waiting_bytes -= record_size(record);
		g_hash_table_iter_remove(&records);
	}
}

static void handle_stack(struct resolver *resolver, const struct stack_header *record, size_t size)
{
	uint64_t image;
	uint32_t known;

	if (size < sizeof(*record) || record->python_count > PYTHON_MAX_FRAMES ||
	    record->native_count > NATIVE_MAX_FRAMES || size != record_size(record) ||
	    find_entry(resolver, record->id, &known) ||
	    g_hash_table_contains(resolver->waiting, GSIZE_TO_POINTER(record->id)))
		return;
	image = record->image;
	if (g_hash_table_contains(resolver->namer.pythons, GSIZE_TO_POINTER(image))) {
		/*
		 * Native frames had to wait for the libraries, which are read after the image is
		 * added.
		 */
		define_waiting(resolver, &image);
	} else if ((record->python_count || record->python_end) &&
		   resolver->waiting_bytes < WAITING_BYTES) {
		g_hash_table_insert(resolver->waiting, GSIZE_TO_POINTER(record->id),
				    g_memdup2(record, size));
		resolver->waiting_bytes += size;
		return;
	}
	define_stack(resolver, record);
}

void resolver_handle_record(struct resolver *resolver, const void *record, size_t size)
{
	const __u32 *kind = record;

	if (size >= sizeof(*kind) && *kind == EVENT_STACK)
		handle_stack(resolver, record, size);
	else if (size >= sizeof(*kind) && *kind == EVENT_CODE)
		codes_add(resolver->namer.codes, record, size);
}

void resolver_add_python(struct resolver *resolver, uint64_t image, struct python *python)
{
	g_hash_table_insert(resolver->namer.pythons, GSIZE_TO_POINTER(image), python_ref(python));
	if (!resolver->namer.native)
		define_waiting(resolver, &image);
}

void resolver_forget_image(struct resolver *resolver, uint64_t image)
{
	define_waiting(resolver, &image);
	g_hash_table_remove(resolver->namer.pythons, GSIZE_TO_POINTER(image));
}

uint32_t resolver_stack(struct resolver *resolver, uint64_t id)
{
	const struct stack_header *waiting =
		g_hash_table_lookup(resolver->waiting, GSIZE_TO_POINTER(id));
	enum label label = LABEL_LOST;
	uint32_t stack;

	if (id == STACK_NONE)
		return EMPTY_STACK;
	if (waiting)
		define_waiting(resolver, &(uint64_t){waiting->image});
	if (find_entry(resolver, id, &stack))
		return stack;
	if (id == STACK_UNWALKED)
		label = LABEL_NOT_SAMPLED;
	else if (id >= STACK_RESERVED_COUNT && resolver->refused)
		label = LABEL_PAST_LIMIT;
	return stack_push_label(resolver->namer.stacks, EMPTY_STACK, label);
}

uint32_t resolver_walk_thread(struct resolver *resolver, const struct blocked_thread *thread)
{
	return namer_walk_thread(&resolver->namer, thread);
}

uint64_t resolver_walk_thread_id(struct resolver *resolver, const struct blocked_thread *thread)
{
	uint32_t stack = resolver_walk_thread(resolver, thread);
	uint64_t id = (uint64_t)resolver->sweeps << 35 | (uint64_t)stack << 3 | WALKED_ID_BITS;

	if (stack == EMPTY_STACK)
		return STACK_NONE;
	if (!find_entry(resolver, id, &stack))
		keep_stack(resolver, id, stack);
	return id;
}

static void sweep(struct resolver *resolver)
{
	struct stack_table *stacks = resolver->namer.stacks;
	g_autofree uint32_t *ids = g_new0(uint32_t, stack_table_stack_count(stacks));
	GHashTable *kept = g_hash_table_new(nullptr, nullptr);
	GHashTableIter entries;
	union entry entry;
	void *id;

	g_hash_table_iter_init(&entries, resolver->entries);
	while (g_hash_table_iter_next(&entries, &id, &entry.packed))
		if (entry.generation == resolver->generation)
			ids[entry.stack] = true;
	stack_table_retain(stacks, ids);

	g_hash_table_iter_init(&entries, resolver->entries);
	while (g_hash_table_iter_next(&entries, &id, &entry.packed)) {
		entry.stack = ids[entry.stack];
		if (entry.generation == resolver->generation)
			g_hash_table_insert(kept, id, entry.packed);
	}
	g_hash_table_unref(resolver->entries);
	resolver->entries = kept;
	codes_sweep(resolver->namer.codes);
	resolver->sweeps++;
}

/* In percent of whichever limit is nearest. */
static size_t memory_use(const struct resolver *resolver)
{
	size_t table = 100 * stack_table_bytes(resolver->namer.stacks) / TABLE_BYTES;
	size_t codes = 100 * codes_bytes(resolver->namer.codes) / CODE_BYTES;
	size_t ids = 100UL * g_hash_table_size(resolver->entries) / MAX_IDS;

	return MAX(table, MAX(codes, ids));
}

bool resolver_collect(struct resolver *resolver)
{
	define_waiting(resolver, nullptr);
	if (resolver->sweep_is_due) {
		sweep(resolver);
		resolver->next_use = memory_use(resolver) * 2;
		resolver->next_use =
			CLAMP(resolver->next_use, MIN_COLLECTED_USE, MAX_COLLECTED_USE);
	}
	resolver->sweep_is_due = memory_use(resolver) >= resolver->next_use ||
				 resolver->refused != resolver->refused_before;
	if (!resolver->sweep_is_due)
		return false;
	resolver->refused_before = resolver->refused;
	resolver->generation++;
	codes_age(resolver->namer.codes);
	python_walker_forget(resolver->namer.walker);
	return true;
}
