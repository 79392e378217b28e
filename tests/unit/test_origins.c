/* Whose code a frame is, which frame is blamed, and how its path is shown. */
#include "profiles.h"

#include "analysis/modules.h"

#define GUNICORN "<module>@/venv/bin/gunicorn handle_request@pkg/gunicorn/workers/sync.py "
#define DJANGO "_get_response@pkg/django/core/handlers/base.py "

/* "function < inside", for a thread that ran each stack for as many milliseconds. */
static void assert_culprit(struct case_file *file, const char *expected, ...)
{
	struct thread_report *thread = add_thread(file, "worker");
	g_autoptr(GPtrArray) rows = g_ptr_array_new();
	GArray *all = file->profile->rows[VIEW_CPU];
	g_autofree char *found = nullptr;
	struct origins *origins;
	struct culprit culprit;
	va_list arguments;

	g_array_set_size(all, 0);
	va_start(arguments, expected);
	for (const char *stack; (stack = va_arg(arguments, const char *));)
		runs(file, thread, stack_of(file, stack), 0, va_arg(arguments, int));
	va_end(arguments);
	for (unsigned i = 0; i < all->len; i++)
		g_ptr_array_add(rows, &g_array_index(all, struct profile_row, i));
	origins = origins_new(file->stacks, file->apps);
	culprit = culprits_rank(origins, rows).top[0];
	origins_free(origins);
	found = g_strjoin(" < ", culprit.frame->function,
			  culprit.inside ? culprit.inside->function : nullptr, nullptr);
	assert_string_equal(found, expected);
}

static void generated_code_is_not_the_users(void **state)
{
	assert_culprit(*state, "view", "<module>@<string> view __init__@<string>", 1, nullptr);
	assert_culprit(*state, "view < flush", "view commit@<string> flush@pkg/sqlalchemy/orm.py",
		       1, nullptr);
	assert_culprit(*state, "work < loads",
		       "<module>@<string> work@<string> loads@std/json/__init__.py", 1, nullptr);
}

static void an_installed_view_is_known_by_its_caller(void **state)
{
#define VIEW GUNICORN "wrap@pkg/apm/wsgi.py " DJANGO "view@pkg/shop/views.py "
	assert_culprit(*state, "view < render", VIEW "render@pkg/obscure/engine.py", 72,
		       VIEW "floatformat@pkg/django/template/filters.py", 21, nullptr);
	assert_culprit(
		*state, "task",
		"main@/srv/manage.py trace_task@pkg/celery/app/trace.py task@pkg/jobs/tasks.py", 1,
		nullptr);
}

static void middleware_is_not_the_application(void **state)
{
#define TRACED DJANGO "wrapper@pkg/apm/django.py " DJANGO "view"
	assert_culprit(*state, "view < send", TRACED " send@pkg/apm/client.py", 1, nullptr);
}

static void under_an_unknown_framework_the_deepest_large_frame_is_blamed(void **state)
{
#define ROUTED "<module>@/venv/bin/serve route@pkg/frame/router.py "
	assert_culprit(*state, "view < a", ROUTED "view@pkg/shop/views.py a@pkg/frame/filters.py",
		       25, ROUTED "view@pkg/shop/views.py b@pkg/frame/filters.py", 24,
		       ROUTED "view@pkg/shop/views.py c@pkg/frame/filters.py", 23,
		       ROUTED "view@pkg/shop/views.py d@pkg/frame/filters.py", 21,
		       ROUTED "log@pkg/frame/log.py", 7, nullptr);
}

static void the_standard_library_is_known_in_a_frozen_application(void **state)
{
	assert_culprit(*state, "export < encode",
		       "<module>@main.py export@shop/export.py encode@json/encoder.py", 1, nullptr);
	assert_culprit(*state, "export < sub",
		       "_bootstrap_inner@/tmp/_MEI1/threading.py export@/tmp/_MEI1/shop/export.py "
		       "sub@/tmp/_MEI1/re/__init__.py",
		       1, nullptr);
	assert_culprit(*state, "put", "view put@/srv/shop/queue.py", 1, nullptr);
}

static void app_overrides_the_guess(void **state)
{
	const char *stack = "main@/srv/run.py view@pkg/shop/views.py tax@pkg/shop/money/tax.py "
			    "helper@/srv/vendor/help.py";
	const char *const cases[][2] = {{"shop", "tax < helper"},
					{"shop.views", "view < helper"},
					{"/srv/vendor", "helper"},
					{"./run.py", "main < helper"}};
	struct case_file *file = *state;

	for (size_t i = 0; i < G_N_ELEMENTS(cases); i++) {
		file->apps = (const char *[]){cases[i][0], nullptr};
		assert_culprit(file, cases[i][1], stack, 1, nullptr);
	}
	file->apps = (const char *[]){"shop", "sho", nullptr};
	assert_says(file, "--app sho names no code that was seen.");
}

static void a_thread_without_python_frames_is_named_by_its_own_c_code(void **state)
{
	const char *const frames[][2] = {{"start_thread", "/lib/libc.so.6"},
					 {"log_callback", "/opt/libav.so"},
					 {"PyGILState_Ensure", "/opt/embedder"},
					 {"take_gil", "/usr/bin/python3.11"}};
	struct case_file *file = *state;
	uint32_t stack = EMPTY_STACK;
	struct origins *origins;

	for (size_t i = 0; i < G_N_ELEMENTS(frames); i++)
		stack = stack_push(file->stacks, stack,
				   &(struct frame){.kind = FRAME_NATIVE,
						   .function = frames[i][0],
						   .file = frames[i][1]});
	origins = origins_new(file->stacks, nullptr);
	assert_string_equal(culprits_of_stack(origins, stack).frame->function, "log_callback");
	origins_free(origins);
}

static void assert_call_path(struct case_file *file, uint32_t stack, const char *expected)
{
	struct origins *origins = origins_new(file->stacks, nullptr);
	struct culprit culprit = culprits_of_stack(origins, stack);
	g_autofree char *path = why_words_call_path(origins, &culprit);

	origins_free(origins);
	assert_string_equal(path ?: "", expected);
}

static void the_call_path_runs_from_the_entry_point(void **state)
{
	struct case_file *file = *state;

	assert_call_path(file, stack_of(file, "main " DJANGO "view map@std/x.py load load parse"),
			 "view > load > parse");
	assert_call_path(file, stack_of(file, "<module> a b c d e f g"),
			 "a > (2 more) > d > e > f > g");
	assert_call_path(file, stack_of(file, DJANGO "view"), "");
	assert_call_path(file,
			 call(file, stack_push_label(file->stacks, EMPTY_STACK, LABEL_TRUNCATED),
			      "deep", "/srv/app.py"),
			 "(the stack was cut) > deep");
}

static void short_paths_keep_the_package(void **state)
{
	const char *const cases[][2] = {
		{LIBRARY "json/decoder.py", "json/decoder.py"},
		{PACKAGES "sqlalchemy/dialects/postgresql/drivers/psycopg2.py",
		 "sqlalchemy/.../drivers/psycopg2.py"},
		{"/srv/app.py", "/srv/app.py"},
		{"/home/someone/projects/backend/shop/api/views.py",
		 ".../backend/shop/api/views.py"},
		{"/srv/x/shop/a_module_whose_name_is_very_long.py",
		 ".../shop/a_module_whose_name_is_very_long.py"},
		{"<frozen importlib._bootstrap>", "<frozen importlib._bootstrap>"},
		{"", ""},
	};

	for (size_t i = 0; i < G_N_ELEMENTS(cases); i++) {
		g_autofree char *path = modules_short_path(cases[i][0]);

		assert_string_equal(path, cases[i][1]);
	}
}

int main(void)
{
	const struct CMUnitTest tests[] = {
		TEST(generated_code_is_not_the_users),
		TEST(an_installed_view_is_known_by_its_caller),
		TEST(middleware_is_not_the_application),
		TEST(under_an_unknown_framework_the_deepest_large_frame_is_blamed),
		TEST(the_standard_library_is_known_in_a_frozen_application),
		TEST(app_overrides_the_guess),
		TEST(a_thread_without_python_frames_is_named_by_its_own_c_code),
		TEST(the_call_path_runs_from_the_entry_point),
		TEST(short_paths_keep_the_package),
	};

	return cmocka_run_group_tests(tests, nullptr, nullptr);
}
