/* Every reader of a runtime's structures and objects, on memory of this process that is corrupt. */
#include <string.h>
#include <unistd.h>

#include "python/frames.h"
#include "python/locks.h"
#include "python/runtime.h"
#include "python/tls_getter.h"

#define WORDS 8192

/* Two bytes make a word: mostly a pointer back into the same memory, so that lists form cycles. */
static void fill(uint64_t *memory, const uint8_t *data, size_t size)
{
	for (size_t i = 0; i < WORDS; i++) {
		size_t at = 2 * (i % (size / 2));
		uint8_t kind = data[at], value = data[at + 1];

		if (kind < 128)
			memory[i] = (uintptr_t)&memory[(kind << 8 | value) % (WORDS / 2)];
		else if (kind < 192)
			memory[i] = (uint64_t)value << (kind - 128);
		else
			memory[i] = kind < 224 ? value : 0x30000000 | value;
	}
}

/* Makes some words point at the names of the types that the readers of locks look for. */
static void plant_names(uint64_t *memory, const uint8_t *data, size_t size)
{
	static const char *const names[] = {
		"_thread.lock",
		"_thread.RLock",
		"_ModuleLock",
		"Condition",
		"_GeneratorContextManager",
		"generator",
		"method",
		"function",
		"method_descriptor",
		"builtin_function_or_method",
		"int",
		"__exit__",
	};

	for (size_t i = 0; i < WORDS; i++) {
		size_t at = 2 * (i % (size / 2));

		if (data[at] >= 248)
			memory[i] = (uintptr_t)names[data[at + 1] % G_N_ELEMENTS(names)];
	}
}

static void assert_valid(const char *text)
{
	if (text && !g_utf8_validate(text, -1, nullptr))
		abort();
}

static void read_objects(struct python *python, const uint64_t *memory)
{
	struct python_heap *heap = python_heap_new(python);

	for (int i = 0; i < 4; i++) {
		g_autofree char *text = python_read_string(heap, memory[i], 1024);

		assert_valid(text);
		python_type_is(heap, memory[i], "code");
		python_attribute(heap, memory[i], "_name");
		g_array_unref(python_dict_items(heap, memory[i]));
	}
	python_heap_free(heap);
}

/* Nothing above would lead to a frame by chance, so the threads and their futexes are given. */
static void read_locks(struct python *python, const uint64_t *memory)
{
	g_autoptr(GArray) threads = g_array_new(FALSE, FALSE, sizeof(struct python_thread));
	struct frame_reader reader = {python_heap_new(python), &python->offsets};
	struct python_locks *locks;

	for (int i = 0; i < 2; i++) {
		struct python_thread thread = {.thread_pointer = memory[i + 2],
					       .tstate = memory[i]};

		g_array_append_val(threads, thread);
		g_array_unref(frames_values(&reader, memory[i]));
		g_array_unref(frames_context_managers(&reader, memory[i]));
		frames_of_generator(&reader, memory[i]);
		frames_name_index(&reader, memory[i], "release");
	}
	locks = python_locks_new(python, threads);
	for (unsigned i = 0; i < threads->len; i++) {
		struct python_lock lock = python_locks_awaited(
			locks, &g_array_index(threads, struct python_thread, i), memory[i + 4]);

		assert_valid(lock.module);
		g_free(lock.module);
	}
	python_locks_free(locks);
	python_heap_free(reader.heap);
}

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size)
{
	static uint64_t memory[WORDS];
	struct published_offsets published = {};
	struct python python = {};
	struct python_build build;

	if (size < 4 || process_open(getpid(), &python.process))
		return 0;
	g_autofree char *text = python_decode_string(data, size / 4, 1 << data[0] % 3);

	assert_valid(text);
	fill(memory, data + 2, size - 2);
	plant_names(memory, data + 2, size - 2);
	python.symbols = (struct python_symbols){
		.runtime = (uintptr_t)memory,
		.zeroed = {(uintptr_t)data, size},
		.tstate_getter = {(uintptr_t)data, size},
		.tls_size = data[1],
	};
	python_load(&python);
	g_array_unref(tls_getter_offsets_x86(python.process, (uintptr_t)data, size));
	g_array_unref(tls_getter_offsets_arm64(python.process, (uintptr_t)data, size));

	/* As if the layout had passed its checks, and the memory had gone bad afterwards. */
	python.libc = &libcs[data[1] % LIBC_COUNT];
	build = (struct python_build){8 + data[0] % 8, data[0] & 8, python.libc->mutex_size};
	for (size_t i = 0; i < G_N_ELEMENTS(published.words); i++)
		published.words[i] = data[i % size];
	if (python_offsets_for(&build, &published, &python.offsets) == 0) {
		python_find_tstate_path(&python);
		g_array_unref(python_threads(&python));
		g_hash_table_unref(python_thread_names(&python));
		read_objects(&python, memory);
		read_locks(&python, memory);
	}
	process_unref(python.process);
	return 0;
}
