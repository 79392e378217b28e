#include "analysis/culprits.h"

#include "analysis/tally.h"
#include "base/compare.h"

/*
 * Without a frame of the user's, the culprit is the deepest function with this much of the cost:
 * it lies below a framework's dispatch and above the many leaves.
 */
#define COVERAGE_PERCENT 30

/* A stack is charged to its innermost frame of the highest standing. */
enum standing {
	STANDING_NONE,
	STANDING_RUNTIME, /* native code of libc or of the interpreter */
	STANDING_NATIVE,
	STANDING_PLUMBING,
	STANDING_STANDARD_LIBRARY,
	STANDING_SNIPPET, /* a named function from `python -c` or exec() */
	STANDING_LIBRARY,
	STANDING_PACKAGE,
	STANDING_USER,
};

static bool is_runtime(const struct frame *frame)
{
	static const char *const libraries[] = {"libc.",     "libc-",  "libpthread", "ld-",
						"libpython", "python", "[vdso",	     "libffi"};
	const char *slash = strrchr(frame->file, '/'), *name = slash ? slash + 1 : frame->file;

	for (size_t i = 0; i < G_N_ELEMENTS(libraries); i++)
		if (g_str_has_prefix(name, libraries[i]))
			return true;
	return !*name || g_str_has_prefix(frame->function + (*frame->function == '_'), "Py");
}

/* A comprehension is part of the function around it. */
static bool is_comprehension(const struct frame *frame)
{
	return g_str_has_suffix(frame->function, "comp>") ||
	       g_str_has_suffix(frame->function, "<genexpr>");
}

static enum standing standing_at(const struct origins *origins, uint32_t stack)
{
	const struct frame *frame = stack_frame(origins_stacks(origins), stack);

	if (frame->kind == FRAME_NATIVE)
		return is_runtime(frame) ? STANDING_RUNTIME : STANDING_NATIVE;
	if (frame->kind != FRAME_PYTHON)
		return STANDING_NONE;
	if (is_comprehension(frame))
		return STANDING_PLUMBING;
	switch (origins_at(origins, stack)) {
	case ORIGIN_USER:
		return STANDING_USER;
	case ORIGIN_PACKAGE:
		return STANDING_PACKAGE;
	case ORIGIN_LIBRARY:
		return STANDING_LIBRARY;
	case ORIGIN_STANDARD_LIBRARY:
		return STANDING_STANDARD_LIBRARY;
	default:
		return strchr(frame->function, '<') || strstr(frame->function, "__")
			       ? STANDING_PLUMBING
			       : STANDING_SNIPPET;
	}
}

/* The frames outside a dispatcher are the same for all that it calls, so they say nothing. */
static bool ends_search(const struct origins *origins, uint32_t stack, enum standing best)
{
	return stack == EMPTY_STACK ||
	       (best >= STANDING_LIBRARY && origins_dispatcher_at(origins, stack));
}

struct choice {
	uint32_t at; /* the part of the stack that ends in the culprit */
	enum standing standing;
};

static struct choice choose(const struct origins *origins, uint32_t stack)
{
	struct choice best = {EMPTY_STACK, STANDING_NONE};

	for (; best.standing != STANDING_USER && !ends_search(origins, stack, best.standing);
	     stack = stack_parent(origins_stacks(origins), stack)) {
		enum standing standing = standing_at(origins, stack);

		if (standing > best.standing)
			best = (struct choice){stack, standing};
	}
	return best;
}

static struct culprit culprit_at(const struct origins *origins, uint32_t stack, uint32_t at)
{
	const struct stack_table *stacks = origins_stacks(origins);
	struct culprit culprit = {.frame = at ? stack_frame(stacks, at) : nullptr, .stack = stack};

	for (; at && stack != at; stack = stack_parent(stacks, stack)) {
		const struct frame *frame = stack_frame(stacks, stack);

		if (origins_at(origins, stack) > ORIGIN_GENERATED) {
			culprit.inside = frame->file == culprit.frame->file ? nullptr : frame;
			break;
		}
	}
	return culprit;
}

struct culprit culprits_of_stack(const struct origins *origins, uint32_t stack)
{
	return culprit_at(origins, stack, choose(origins, stack).at);
}

/* Frames' strings are interned. */
bool culprits_same_function(const struct frame *a, const struct frame *b)
{
	return a && b ? a->function == b->function && a->file == b->file : a == b;
}

static guint function_hash(const void *key)
{
	const struct frame *frame = key;

	return frame ? g_direct_hash(frame->function) * 31 + g_direct_hash(frame->file) : 0;
}

static gboolean function_equal(const void *a, const void *b)
{
	return culprits_same_function(a, b);
}

GHashTable *culprits_function_table(GDestroyNotify free_value)
{
	return g_hash_table_new_full(function_hash, function_equal, nullptr, free_value);
}

static bool needs_coverage(struct choice choice)
{
	return choice.standing == STANDING_LIBRARY || choice.standing == STANDING_PACKAGE;
}

/* Adds `ns` once to each function on the stack that has the chosen standing. */
static void add_coverage(const struct origins *origins, GHashTable *coverage, GHashTable *seen,
			 struct choice choice, uint64_t ns)
{
	const struct stack_table *stacks = origins_stacks(origins);

	g_hash_table_remove_all(seen);
	for (uint32_t at = choice.at; !ends_search(origins, at, choice.standing);
	     at = stack_parent(stacks, at))
		if (standing_at(origins, at) == choice.standing &&
		    g_hash_table_add(seen, (void *)stack_frame(stacks, at)))
			tally_add(coverage, stack_frame(stacks, at), ns);
}

static uint32_t deepest_covering(const struct origins *origins, GHashTable *coverage,
				 struct choice choice, uint64_t total_ns)
{
	const struct stack_table *stacks = origins_stacks(origins);

	for (uint32_t at = choice.at; !ends_search(origins, at, choice.standing);
	     at = stack_parent(stacks, at))
		if (reaches(tally_of(coverage, stack_frame(stacks, at)), COVERAGE_PERCENT,
			    total_ns))
			return at;
	return choice.at;
}

/* A struct culprit for each row. Free it. */
static struct culprit *name_rows(const struct origins *origins, const GPtrArray *rows)
{
	g_autoptr(GHashTable) coverage = culprits_function_table(nullptr);
	g_autoptr(GHashTable) seen = culprits_function_table(nullptr);
	g_autofree struct choice *choices = g_new(struct choice, rows->len + 1);
	struct culprit *named = g_new(struct culprit, rows->len + 1);
	uint64_t total_ns = 0;

	for (unsigned i = 0; i < rows->len; i++) {
		const struct profile_row *row = rows->pdata[i];

		choices[i] = choose(origins, row->stack);
		if (needs_coverage(choices[i])) {
			add_coverage(origins, coverage, seen, choices[i], row->ns);
			total_ns += row->ns;
		}
	}
	for (unsigned i = 0; i < rows->len; i++) {
		const struct profile_row *row = rows->pdata[i];

		if (needs_coverage(choices[i]))
			choices[i].at = deepest_covering(origins, coverage, choices[i], total_ns);
		named[i] = culprit_at(origins, row->stack, choices[i].at);
		named[i].thread = row->thread;
		named[i].ns = row->ns;
	}
	return named;
}

struct poll {
	GHashTable *tally;
	const void *leader;
	uint64_t leader_ns;
};

static void vote(struct poll *poll, const void *candidate, uint64_t ns)
{
	ns = tally_add(poll->tally, candidate, ns);
	if (ns >= poll->leader_ns) {
		poll->leader = candidate;
		poll->leader_ns = ns;
	}
}

static struct culprit merge(const GPtrArray *parts)
{
	g_autoptr(GHashTable) tally = tally_new();
	struct poll lines = {.tally = tally}, threads = {.tally = tally},
		    insides = {.tally = tally};
	struct culprit whole = {};
	uint64_t heaviest_ns = 0;

	for (unsigned i = 0; i < parts->len; i++) {
		const struct culprit *part = parts->pdata[i];

		whole.ns += part->ns;
		if (!g_hash_table_contains(tally, part->thread))
			whole.threads += MAX(part->thread->folded, 1);
		vote(&lines, part->frame, part->ns);
		vote(&threads, part->thread, part->ns);
	}
	whole.frame = lines.leader;
	whole.thread = threads.leader;
	g_hash_table_remove_all(tally);
	for (unsigned i = 0; i < parts->len; i++) {
		const struct culprit *part = parts->pdata[i];

		if (part->frame == whole.frame)
			vote(&insides, part->inside, part->ns);
	}
	whole.inside = insides.leader;
	for (unsigned i = 0; i < parts->len; i++) {
		const struct culprit *part = parts->pdata[i];

		if (part->frame == whole.frame && part->inside == whole.inside &&
		    part->ns >= heaviest_ns) {
			whole.stack = part->stack;
			heaviest_ns = part->ns;
		}
	}
	return whole;
}

static int by_weight(const void *left, const void *right)
{
	return COMPARE(((const struct culprit_group *)right)->culprit.ns,
		       ((const struct culprit_group *)left)->culprit.ns);
}

static void group_clear(void *group)
{
	g_ptr_array_unref(((struct culprit_group *)group)->rows);
}

GArray *culprits_group(const struct origins *origins, const GPtrArray *rows)
{
	g_autofree struct culprit *named = name_rows(origins, rows);
	g_autoptr(GHashTable) by_function = culprits_function_table(nullptr);
	g_autoptr(GPtrArray) functions =
		g_ptr_array_new_with_free_func((GDestroyNotify)g_ptr_array_unref);
	GArray *groups = g_array_new(FALSE, FALSE, sizeof(struct culprit_group));

	for (unsigned i = 0; i < rows->len; i++) {
		bool first = !g_hash_table_contains(by_function, named[i].frame);
		GPtrArray *parts = lists_at(by_function, named[i].frame);

		if (first)
			g_ptr_array_add(functions, parts);
		g_ptr_array_add(parts, &named[i]);
	}
	for (unsigned i = 0; i < functions->len; i++) {
		const GPtrArray *parts = functions->pdata[i];
		struct culprit_group group = {merge(parts), g_ptr_array_sized_new(parts->len)};

		for (unsigned j = 0; j < parts->len; j++)
			g_ptr_array_add(group.rows,
					rows->pdata[(struct culprit *)parts->pdata[j] - named]);
		g_array_append_val(groups, group);
	}
	g_array_set_clear_func(groups, group_clear);
	g_array_sort(groups, by_weight);
	return groups;
}

struct culprits culprits_rank(const struct origins *origins, const GPtrArray *rows)
{
	g_autoptr(GPtrArray) sampled = g_ptr_array_new();
	g_autoptr(GPtrArray) unsampled = g_ptr_array_new();
	g_autoptr(GArray) groups = nullptr;
	g_autoptr(GArray) unknown = nullptr;
	struct culprits culprits = {};

	for (unsigned i = 0; i < rows->len; i++) {
		struct profile_row *row = rows->pdata[i];
		bool known = !stack_ends_in(origins_stacks(origins), row->stack, LABEL_NOT_SAMPLED);

		g_ptr_array_add(known ? sampled : unsampled, row);
		culprits.total_ns += row->ns;
	}
	groups = culprits_group(origins, sampled);
	unknown = culprits_group(origins, unsampled);
	for (unsigned i = 0; i < MIN(groups->len, CULPRITS_KEPT); i++)
		culprits.top[i] = g_array_index(groups, struct culprit_group, i).culprit;
	if (unknown->len)
		culprits.unsampled = g_array_index(unknown, struct culprit_group, 0).culprit;
	return culprits;
}

static bool marks_cut(const struct frame *frame)
{
	return frame->label == LABEL_TRUNCATED || frame->label == LABEL_TORN;
}

struct call_path culprits_call_path(const struct origins *origins, const struct culprit *culprit)
{
	const struct stack_table *stacks = origins_stacks(origins);
	g_autoptr(GPtrArray) inward = g_ptr_array_new();
	struct call_path path = {};
	uint32_t at = culprit->stack;

	while (at != EMPTY_STACK && stack_frame(stacks, at) != culprit->frame)
		at = stack_parent(stacks, at);
	for (; !ends_search(origins, at, inward->len ? STANDING_USER : STANDING_NONE);
	     at = stack_parent(stacks, at)) {
		const struct frame *frame = stack_frame(stacks, at);

		path.cut |= marks_cut(frame);
		if (!inward->len ||
		    (standing_at(origins, at) >= STANDING_PACKAGE &&
		     strcmp(frame->function, "<module>") != 0 &&
		     !culprits_same_function(frame, inward->pdata[inward->len - 1])))
			g_ptr_array_add(inward, (void *)frame);
	}
	path.count = MIN(inward->len, CALL_PATH_FRAMES);
	path.skipped = inward->len - path.count;
	for (unsigned i = 0; i < path.count; i++)
		path.frames[i] = inward->pdata[i ? path.count - 1 - i : inward->len - 1];
	return path;
}
