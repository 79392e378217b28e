/*
 * Most frames are judged by their path. An application that is installed as a package lies among
 * the libraries, and is known by being what a framework calls as a view or a task.
 */
#include "analysis/origins.h"

#include "analysis/modules.h"

struct package {
	bool dispatched; /* a framework called it as a view or a task */
	bool wraps;	 /* and then, beneath it, called other code as one: it is middleware */
};

struct source {
	enum origin origin;	 /* by its path */
	struct package *package; /* for ORIGIN_PACKAGE, unless --app was given */
};

struct known_frame {
	const struct source *source; /* nullptr unless it is a Python frame */
	const struct dispatcher *dispatcher;
};

/* How far the search for the view or task has got, at one stack. */
struct search {
	struct package *found;
	bool expecting; /* a dispatcher was seen, and only library code since */
};

struct origins {
	const struct stack_table *stacks;
	GStrv apps;
	bool *matched;	      /* for each of apps */
	GHashTable *sources;  /* by interned path */
	GHashTable *packages; /* by name */
	GPtrArray *roots;     /* directories in unusual places that hold the standard library */
	GArray *frames;	      /* struct known_frame, by frame id */
	GArray *searches;     /* struct search, by stack id */
};

/* Where one of these files lies, the standard library lies. */
static const struct {
	const char *file;
	const char *function; /* nullptr for any */
} landmarks[] = {
	{"/threading.py", "_bootstrap_inner"},
	{"/asyncio/base_events.py", nullptr},
	{"/concurrent/futures/thread.py", nullptr},
	{"/multiprocessing/process.py", nullptr},
	{"/json/decoder.py", nullptr},
	{"/json/encoder.py", nullptr},
	{"/logging/__init__.py", "handle"},
};

static void learn_root(struct origins *origins, const struct frame *frame)
{
	for (size_t i = 0; i < G_N_ELEMENTS(landmarks); i++) {
		g_autofree char *root = nullptr;

		if (!g_str_has_suffix(frame->file, landmarks[i].file) ||
		    modules_path(frame->file) != frame->file ||
		    (landmarks[i].function &&
		     !modules_function_is(frame->function, landmarks[i].function)))
			continue;
		root = g_strndup(frame->file, strlen(frame->file) - strlen(landmarks[i].file) + 1);
		if (origins->roots->len < G_N_ELEMENTS(landmarks) &&
		    !g_ptr_array_find_with_equal_func(origins->roots, root, g_str_equal, nullptr))
			g_ptr_array_add(origins->roots, g_steal_pointer(&root));
	}
}

/* A frozen application gives all its modules relative paths, or puts them in one directory. */
static const char *bundled_path(const struct origins *origins, const char *file)
{
	for (unsigned i = 0; i < origins->roots->len; i++)
		if (g_str_has_prefix(file, origins->roots->pdata[i]))
			return file + strlen(origins->roots->pdata[i]);
	return *file == '/' ? nullptr : file;
}

static bool is_generated(const char *file)
{
	return *file == '<' && !g_str_has_prefix(file, "<frozen ") &&
	       !g_str_has_prefix(file, "<stdin") && !strstr(file, "python-input-");
}

static enum origin origin_by_path(const struct origins *origins, const char *file)
{
	const char *package = modules_package_path(file), *bundled = bundled_path(origins, file);

	if (package)
		return modules_is_well_known(package) ? ORIGIN_LIBRARY : ORIGIN_PACKAGE;
	if (is_generated(file))
		return ORIGIN_GENERATED;
	if (modules_standard_path(file) || (bundled && modules_is_standard(bundled)))
		return ORIGIN_STANDARD_LIBRARY;
	if (bundled && strchr(bundled, '/') && modules_is_well_known(bundled))
		return ORIGIN_LIBRARY;
	return ORIGIN_USER;
}

static bool is_in_app(const char *file, const char *app)
{
	bool is_path = strchr(app, '/') || g_str_has_suffix(app, ".py");
	const char *path = is_path ? file : modules_path(file);
	g_autofree char *name = g_strdup(g_str_has_prefix(app, "./") ? app + 2 : app);
	g_autofree char *directory = nullptr, *module = nullptr;

	if (!is_path)
		g_strdelimit(name, ".", '/');
	directory = g_strconcat(name, g_str_has_suffix(name, "/") ? "" : "/", nullptr);
	module = g_strconcat(name, is_path ? "" : ".py", nullptr);
	if (path != file)
		return g_str_has_prefix(path, directory) || !strcmp(path, module);
	/* A project's directory may hold its virtual environment. */
	if (modules_path(file) != file && !modules_match(modules_path(file), directory) &&
	    !modules_match(file, module) && !strstr(name, "-packages"))
		return false;
	return modules_match(file, directory) || modules_match(file, module);
}

static bool matches_an_app(struct origins *origins, const char *file)
{
	bool any = false;

	for (unsigned i = 0; origins->apps[i]; i++)
		if (is_in_app(file, origins->apps[i]))
			any = origins->matched[i] = true;
	return any;
}

static struct package *package_of(struct origins *origins, const char *file)
{
	const char *path = modules_package_path(file);
	g_autofree char *name = g_strndup(path, strcspn(path, "/"));
	struct package *package = g_hash_table_lookup(origins->packages, name);

	if (!package) {
		package = g_new0(struct package, 1);
		g_hash_table_insert(origins->packages, g_steal_pointer(&name), package);
	}
	return package;
}

static const struct source *source_of(struct origins *origins, const char *file)
{
	struct source *source = g_hash_table_lookup(origins->sources, file);

	if (source)
		return source;
	source = g_new0(struct source, 1);
	source->origin = origin_by_path(origins, file);
	if (*origins->apps)
		source->origin = matches_an_app(origins, file)
					 ? ORIGIN_USER
					 : MIN(source->origin, ORIGIN_PACKAGE);
	else if (source->origin == ORIGIN_PACKAGE)
		source->package = package_of(origins, file);
	g_hash_table_insert(origins->sources, (void *)file, source);
	return source;
}

static void add_frames(struct origins *origins)
{
	uint32_t count = stack_table_frame_count(origins->stacks);

	for (uint32_t id = origins->frames->len; id < count; id++)
		learn_root(origins, stack_table_frame(origins->stacks, id));
	for (uint32_t id = origins->frames->len; id < count; id++) {
		const struct frame *frame = stack_table_frame(origins->stacks, id);
		struct known_frame known = {};

		if (frame->kind == FRAME_PYTHON)
			known.source = source_of(origins, frame->file);
		if (known.source && known.source->origin != ORIGIN_USER)
			known.dispatcher = dispatchers_find(frame);
		g_array_append_val(origins->frames, known);
	}
}

static const struct known_frame *known_at(const struct origins *origins, uint32_t stack)
{
	return &g_array_index(origins->frames, struct known_frame,
			      stack_frame_id(origins->stacks, stack));
}

static struct search search_on(struct search search, const struct known_frame *frame)
{
	struct package *package = frame->source ? frame->source->package : nullptr;

	if (frame->dispatcher && frame->dispatcher->calls_app)
		search.expecting = true;
	if (!search.expecting || !frame->source || frame->source->origin < ORIGIN_PACKAGE)
		return search;
	if (search.found && search.found != package)
		search.found->wraps = true;
	if (package)
		package->dispatched = true;
	return (struct search){.found = package};
}

void origins_update(struct origins *origins)
{
	GArray *searches = origins->searches;

	add_frames(origins);
	for (uint32_t id = searches->len; id < stack_table_stack_count(origins->stacks); id++) {
		uint32_t parent = stack_parent(origins->stacks, id);
		struct search search = search_on(g_array_index(searches, struct search, parent),
						 known_at(origins, id));

		g_array_append_val(searches, search);
	}
}

struct origins *origins_new(const struct stack_table *stacks, const char *const *apps)
{
	struct origins *origins = g_new(struct origins, 1);

	origins->stacks = stacks;
	origins->apps = apps ? g_strdupv((char **)apps) : g_new0(char *, 1);
	origins->matched = g_new0(bool, g_strv_length(origins->apps));
	origins->sources = g_hash_table_new_full(nullptr, nullptr, nullptr, g_free);
	origins->packages = g_hash_table_new_full(g_str_hash, g_str_equal, g_free, g_free);
	origins->roots = g_ptr_array_new_with_free_func(g_free);
	origins->frames = g_array_new(FALSE, FALSE, sizeof(struct known_frame));
	origins->searches = g_array_new(FALSE, TRUE, sizeof(struct search));
	g_array_set_size(origins->searches, EMPTY_STACK + 1);
	origins_update(origins);
	return origins;
}

void origins_free(struct origins *origins)
{
	if (!origins)
		return;
	g_array_unref(origins->searches);
	g_array_unref(origins->frames);
	g_ptr_array_unref(origins->roots);
	g_hash_table_unref(origins->packages);
	g_hash_table_unref(origins->sources);
	g_free(origins->matched);
	g_strfreev(origins->apps);
	g_free(origins);
}

const struct stack_table *origins_stacks(const struct origins *origins)
{
	return origins->stacks;
}

/* A script such as bin/gunicorn lies outside the libraries, but only starts one. */
static bool is_launcher(const struct frame *frame)
{
	return !strcmp(frame->function, "<module>") && strstr(frame->file, "/bin/") &&
	       !g_str_has_suffix(frame->file, ".py");
}

static enum origin judge(const struct source *source, const struct frame *frame)
{
	if (!source)
		return ORIGIN_NOT_PYTHON;
	if (source->package && source->package->dispatched && !source->package->wraps)
		return ORIGIN_USER;
	return source->origin >= ORIGIN_PACKAGE && is_launcher(frame) ? ORIGIN_GENERATED
								      : source->origin;
}

enum origin origins_of(const struct origins *origins, const struct frame *frame)
{
	if (frame->kind != FRAME_PYTHON)
		return ORIGIN_NOT_PYTHON;
	return judge(g_hash_table_lookup(origins->sources, frame->file), frame);
}

enum origin origins_at(const struct origins *origins, uint32_t stack)
{
	return judge(known_at(origins, stack)->source, stack_frame(origins->stacks, stack));
}

const struct dispatcher *origins_dispatcher_at(const struct origins *origins, uint32_t stack)
{
	return known_at(origins, stack)->dispatcher;
}

const char *origins_unmatched_app(const struct origins *origins)
{
	for (unsigned i = 0; origins->apps[i]; i++)
		if (!origins->matched[i])
			return origins->apps[i];
	return nullptr;
}
