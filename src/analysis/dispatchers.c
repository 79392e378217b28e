#include "analysis/dispatchers.h"

#include <glib.h>

#include "analysis/modules.h"

static const struct dispatcher dispatchers[] = {
	{"threading.py", "run", JOB_NONE, false},
	{"multiprocessing/process.py", "run", JOB_NONE, false},
	{"asyncio/events.py", "_run", JOB_NONE, false},
	{"asyncio/runners.py", "run", JOB_NONE, false},
	{"trio/_core/_run.py", "unrolled_run", JOB_NONE, false},
	{"django/core/management/base.py", "execute", JOB_NONE, true},

	{"concurrent/futures/thread.py", "run", JOB_SUBMITTED, false},
	{"concurrent/futures/process.py", "_process_worker", JOB_SUBMITTED, false},
	{"multiprocessing/pool.py", "worker", JOB_SUBMITTED, false},

	{"anyio/_backends/_asyncio.py", "run", JOB_REQUEST, true},
	{"celery/app/trace.py", "trace_task", JOB_REQUEST, true},
	{"django/core/handlers/base.py", "_get_response", JOB_REQUEST, true},
	{"django/core/handlers/base.py", "_get_response_async", JOB_REQUEST, true},
	{"django/core/handlers/base.py", "get_response", JOB_REQUEST, false},
	{"fastapi/routing.py", "run_endpoint_function", JOB_REQUEST, true},
	{"flask/app.py", "dispatch_request", JOB_REQUEST, true},
	{"flask/app.py", "wsgi_app", JOB_REQUEST, false},
	{"gunicorn/workers/", "handle_request", JOB_REQUEST, false},
	{"http/server.py", "handle_one_request", JOB_REQUEST, false},
	{"socketserver.py", "finish_request", JOB_SUBMITTED, false},
	{"starlette/routing.py", "app", JOB_REQUEST, true},
	{"wsgiref/handlers.py", "run", JOB_REQUEST, false},
};

const struct dispatcher *dispatchers_find(const struct frame *frame)
{
	for (size_t i = 0; i < G_N_ELEMENTS(dispatchers); i++)
		if (modules_function_is(frame->function, dispatchers[i].function) &&
		    modules_match(frame->file, dispatchers[i].file))
			return &dispatchers[i];
	return NULL;
}
