#include "analysis/culprits.h"

#include "base/compare.h"

/* A stack is charged to its innermost frame of the highest standing. */
enum standing {
	STANDING_PLUMBING,
	STANDING_STANDARD_LIBRARY,
	STANDING_PACKAGE,
	STANDING_USER,
};

static const char *after(const char *text, const char *marker)
{
	const char *found = g_strrstr(text, marker);

	return found ? found + strlen(marker) : NULL;
}

static const char *package_path(const char *file)
{
	return after(file, "/site-packages/") ?: after(file, "/dist-packages/");
}

static const char *standard_library_path(const char *file)
{
	const char *version = after(file, "/lib/python3.") ?: after(file, "/lib64/python3.");
	const char *slash = version ? strchr(version, '/') : NULL;

	if (g_str_has_prefix(file, "<frozen "))
		return file;
	return slash ? slash + 1 : NULL;
}

const char *culprits_module_path(const char *file)
{
	return package_path(file) ?: standard_library_path(file) ?: file;
}

/*
 * A comprehension is part of the function around it. A script such as /usr/bin/gunicorn is outside
 * the libraries, but says nothing of an application that is itself installed as a package.
 */
static bool is_plumbing(const struct frame *frame)
{
	return g_str_has_suffix(frame->function, "comp>") ||
	       g_str_has_suffix(frame->function, "<genexpr>") ||
	       (!strcmp(frame->function, "<module>") && strstr(frame->file, "/bin/") &&
		!g_str_has_suffix(frame->file, ".py"));
}

static enum standing standing_of(const struct frame *frame)
{
	if (is_plumbing(frame))
		return STANDING_PLUMBING;
	if (package_path(frame->file))
		return STANDING_PACKAGE;
	return standard_library_path(frame->file) ? STANDING_STANDARD_LIBRARY : STANDING_USER;
}

static struct culprit culprit_of(const struct stack_table *stacks, const struct profile_row *row)
{
	struct culprit culprit = {.thread = row->thread, .ns = row->ns};
	const struct frame *innermost = stack_culprit(stacks, row->stack);
	enum standing best = STANDING_PLUMBING;

	for (uint32_t stack = row->stack; stack != EMPTY_STACK && best != STANDING_USER;
	     stack = stack_parent(stacks, stack)) {
		const struct frame *frame = stack_frame(stacks, stack);

		if (frame->kind == FRAME_PYTHON && (!culprit.frame || standing_of(frame) > best)) {
			culprit.frame = frame;
			best = standing_of(frame);
		}
	}
	if (culprit.frame && innermost->file != culprit.frame->file)
		culprit.inside = innermost;
	return culprit;
}

/* Frames' strings are interned. */
static int by_function(const void *left, const void *right)
{
	const struct frame *a = ((const struct culprit *)left)->frame;
	const struct frame *b = ((const struct culprit *)right)->frame;

	if (!a || !b)
		return COMPARE(!a, !b);
	return COMPARE((uintptr_t)a->function, (uintptr_t)b->function)
		       ?: COMPARE((uintptr_t)a->file, (uintptr_t)b->file);
}

struct poll {
	GHashTable *sums;
	const void *leader;
	uint64_t leader_ns;
};

/* Returns whether this is the candidate's first vote. */
static bool vote(struct poll *poll, const void *candidate, uint64_t ns)
{
	ns += GPOINTER_TO_SIZE(g_hash_table_lookup(poll->sums, candidate));
	if (ns > poll->leader_ns) {
		poll->leader = candidate;
		poll->leader_ns = ns;
	}
	return g_hash_table_insert(poll->sums, (void *)candidate, GSIZE_TO_POINTER(ns));
}

static struct culprit merge(const struct culprit *parts, unsigned count)
{
	g_autoptr(GHashTable) sums = g_hash_table_new(NULL, NULL);
	struct poll lines = {.sums = sums}, threads = {.sums = sums}, insides = {.sums = sums};
	struct culprit whole = {0};

	for (unsigned i = 0; i < count; i++) {
		whole.ns += parts[i].ns;
		vote(&lines, parts[i].frame, parts[i].ns);
		if (vote(&threads, parts[i].thread, parts[i].ns))
			whole.threads += MAX(parts[i].thread->folded, 1);
	}
	g_hash_table_remove_all(sums);
	for (unsigned i = 0; i < count; i++)
		if (parts[i].frame == lines.leader)
			vote(&insides, parts[i].inside, parts[i].ns);
	whole.frame = lines.leader;
	whole.thread = threads.leader;
	whole.inside = insides.leader;
	return whole;
}

static void keep_if_heavy(struct culprits *culprits, struct culprit culprit)
{
	culprits->total_ns += culprit.ns;
	for (int i = 0; i < CULPRITS_KEPT; i++) {
		struct culprit displaced = culprits->top[i];

		if (culprit.ns > displaced.ns) {
			culprits->top[i] = culprit;
			culprit = displaced;
		}
	}
}

struct culprits culprits_rank(const struct stack_table *stacks, const GPtrArray *rows)
{
	g_autofree struct culprit *parts = g_new(struct culprit, rows->len + 1);
	struct culprits culprits = {0};
	unsigned sampled = 0, last = rows->len;

	for (unsigned i = 0; i < rows->len; i++) {
		bool unsampled =
			stack_ends_in(stacks, ((const struct profile_row *)rows->pdata[i])->stack,
				      LABEL_NOT_SAMPLED);

		parts[unsampled ? --last : sampled++] = culprit_of(stacks, rows->pdata[i]);
	}
	culprits.unsampled = merge(&parts[sampled], rows->len - sampled);
	culprits.total_ns = culprits.unsampled.ns;
	qsort(parts, sampled, sizeof(*parts), by_function);
	for (unsigned first = 0, end = 0; first < sampled; first = end) {
		while (end < sampled && !by_function(&parts[first], &parts[end]))
			end++;
		keep_if_heavy(&culprits, merge(&parts[first], end - first));
	}
	return culprits;
}
