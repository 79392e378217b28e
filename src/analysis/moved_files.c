/*
 * Two paths are one file if they end alike and no other unmatched path ends that way. Longer
 * endings are tried first, so that shop/views.py and blog/views.py each find their own.
 */
#include "analysis/moved_files.h"

#include <string.h>

#include "analysis/modules.h"

#define MAX_COMPONENTS 8

struct files {
	GHashTable *unmatched;
	GHashTable *directories;
};

static struct files list_files(const struct stack_table *stacks)
{
	struct files files = {g_hash_table_new(g_str_hash, g_str_equal),
			      g_hash_table_new_full(g_str_hash, g_str_equal, g_free, nullptr)};

	for (uint32_t id = 0; id < stack_table_frame_count(stacks); id++) {
		const char *file = stack_table_frame(stacks, id)->file;

		if (g_hash_table_add(files.unmatched, (void *)file))
			g_hash_table_add(files.directories, g_path_get_dirname(file));
	}
	return files;
}

static gboolean take_from(void *file, void *unused, void *others)
{
	return g_hash_table_remove(others, file);
}

/* The last components of a path; nullptr if it has fewer. */
static const char *ending(const char *file, int components)
{
	for (const char *at = file + strlen(file); at > file; at--)
		if (at[-1] == '/' && !--components)
			return at;
	return components == 1 ? file : nullptr;
}

/* Maps each ending to its file, or to nullptr if several have it. */
static GHashTable *index_endings(const struct files *files, int components)
{
	GHashTable *index = g_hash_table_new(g_str_hash, g_str_equal);
	GHashTableIter each;
	void *file;

	g_hash_table_iter_init(&each, files->unmatched);
	while (g_hash_table_iter_next(&each, &file, nullptr)) {
		void *key = (void *)ending(file, components);

		if (key)
			g_hash_table_insert(index, key,
					    g_hash_table_contains(index, key) ? nullptr : file);
	}
	return index;
}

/*
 * A file that ran in only one run must not pass for another of the same name. Installed modules
 * say what they are; and other code has not moved if its directory is in use in both runs.
 */
static bool could_have_moved(const char *from, const struct files *before, const char *to,
			     const struct files *after)
{
	g_autofree char *old_directory = g_path_get_dirname(from);
	g_autofree char *new_directory = g_path_get_dirname(to);

	if (modules_path(from) != from)
		return modules_path(to) != to ? !strcmp(modules_path(from), modules_path(to))
					      : modules_match(to, modules_path(from));
	if (modules_path(to) != to)
		return modules_match(from, modules_path(to));
	return !g_hash_table_contains(after->directories, old_directory) &&
	       !g_hash_table_contains(before->directories, new_directory);
}

static void match_endings(GHashTable *moved, const struct files *before, const struct files *after,
			  int components)
{
	g_autoptr(GHashTable) old = index_endings(before, components);
	g_autoptr(GHashTable) new = index_endings(after, components);
	GHashTableIter each;
	void *key, *from;

	g_hash_table_iter_init(&each, old);
	while (g_hash_table_iter_next(&each, &key, &from)) {
		void *to = g_hash_table_lookup(new, key);

		if (!from || !to || !could_have_moved(from, before, to, after))
			continue;
		g_hash_table_insert(moved, from, to);
		g_hash_table_remove(before->unmatched, from);
		g_hash_table_remove(after->unmatched, to);
	}
}

GHashTable *moved_files_match(const struct stack_table *before, const struct stack_table *after)
{
	struct files files[] = {list_files(before), list_files(after)};
	GHashTable *moved = g_hash_table_new(g_str_hash, g_str_equal);

	g_hash_table_foreach_remove(files[0].unmatched, take_from, files[1].unmatched);
	for (int components = MAX_COMPONENTS; components; components--)
		match_endings(moved, &files[0], &files[1], components);
	for (size_t i = 0; i < G_N_ELEMENTS(files); i++) {
		g_hash_table_unref(files[i].unmatched);
		g_hash_table_unref(files[i].directories);
	}
	return moved;
}
