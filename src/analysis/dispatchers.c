#include "analysis/dispatchers.h"

#include <glib.h>

#include "analysis/modules.h"

static const struct dispatcher dispatchers[] = {
	{"threading.py", "run", .job = JOB_NONE},
	{"multiprocessing/process.py", "_bootstrap", .job = JOB_NONE, .starts_process = true},
	{"billiard/process.py", "_bootstrap", .job = JOB_NONE, .starts_process = true},
	{"asyncio/events.py", "_run", .job = JOB_NONE},
	{"asyncio/runners.py", "run", .job = JOB_NONE},
	{"trio/_core/_run.py", "unrolled_run", .job = JOB_NONE},
	{"django/core/management/base.py", "execute", .job = JOB_NONE, .calls_app = true},

	{"concurrent/futures/thread.py", "run", .job = JOB_SUBMITTED},
	{"concurrent/futures/process.py", "_process_worker", .job = JOB_SUBMITTED},
	{"multiprocessing/pool.py", "worker", .job = JOB_SUBMITTED},

	{"anyio/_backends/_asyncio.py", "run", .job = JOB_REQUEST, .calls_app = true},
	{"celery/app/trace.py", "trace_task", .job = JOB_REQUEST, .calls_app = true},
	{"django/core/handlers/base.py", "_get_response", .job = JOB_REQUEST, .calls_app = true},
	{"django/core/handlers/base.py", "_get_response_async", .job = JOB_REQUEST,
	 .calls_app = true},
	{"django/core/handlers/base.py", "get_response", .job = JOB_REQUEST},
	{"fastapi/routing.py", "run_endpoint_function", .job = JOB_REQUEST, .calls_app = true},
	{"flask/app.py", "dispatch_request", .job = JOB_REQUEST, .calls_app = true},
	{"flask/app.py", "wsgi_app", .job = JOB_REQUEST},
	{"gunicorn/workers/", "handle_request", .job = JOB_REQUEST},
	{"http/server.py", "handle_one_request", .job = JOB_REQUEST},
	{"socketserver.py", "finish_request", .job = JOB_SUBMITTED},
	{"starlette/routing.py", "app", .job = JOB_REQUEST, .calls_app = true},
	{"wsgiref/handlers.py", "run", .job = JOB_REQUEST},
};

const struct dispatcher *dispatchers_find(const struct frame *frame)
{
	for (size_t i = 0; i < G_N_ELEMENTS(dispatchers); i++)
		if (modules_function_is(frame->function, dispatchers[i].function) &&
		    modules_match(frame->file, dispatchers[i].file))
			return &dispatchers[i];
	return nullptr;
}
