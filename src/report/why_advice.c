/* The remedy for each finding: the cheapest that works comes first. */
#include "analysis/modules.h"
#include "report/why_findings.h"

static bool waits_in(const struct finding *finding, const char *directory)
{
	const struct frame *inside = finding->victim.inside;

	return inside && modules_match(inside->file, directory);
}

static const char *for_lock(const struct finding *finding)
{
	if (finding->pooled && !finding->meanwhile.known)
		return "Check that every path gives back what it takes, and then make the pool "
		       "larger.";
	if (finding->pooled)
		return "Make the pool as large as the number of threads that use it (in "
		       "SQLAlchemy, "
		       "pool_size), if what is behind it can take the load. Or hold each item for "
		       "less time.";
	if (waits_in(finding, "logging/"))
		return "Each logging handler has one lock. Put this one behind a "
		       "logging.handlers.QueueHandler and QueueListener.";
	if (finding->victim.inside && strstr(finding->victim.inside->file, "importlib."))
		return "This is a module's import lock. Import the module once, at start-up, and "
		       "remember if that fails.";
	if (finding->meanwhile.known && finding->meanwhile.state == STATE_SLEEP)
		return "Move the blocking call out of the lock, and lock only to read or store its "
		       "result. Or give each key a lock of its own.";
	return "Do less under the lock: compute outside it, and lock only to store the result.";
}

static const char *for_loop(const struct finding *finding)
{
	if (finding->greenlets && finding->meanwhile.state == STATE_SLEEP)
		return "Call gevent.monkey.patch_all() before any other import. What it cannot "
		       "patch, such as a C driver, belongs in gevent's thread pool.";
	if (finding->greenlets)
		return "Let other greenlets run every few milliseconds (gevent.idle()), or do this "
		       "work in another process.";
	if (finding->meanwhile.activity == SLEEP_TIMER)
		return "Await the sleep (asyncio.sleep). If a library sleeps, call it in a thread "
		       "(asyncio.to_thread).";
	if (finding->meanwhile.state == STATE_SLEEP)
		return "Make this call in a thread (asyncio.to_thread; in FastAPI, a plain def "
		       "endpoint), or use an async client.";
	return "Do this work in a ProcessPoolExecutor (loop.run_in_executor). If the process has "
	       "no other busy threads, await asyncio.sleep(0) every few milliseconds is enough.";
}

static const char *for_starvation(const struct finding *finding)
{
	switch (finding->cause) {
	case CAUSE_QUOTA:
		return finding->pool_threads
			       ? "Native pools size themselves by the machine, not by the quota: "
				 "set "
				 "OMP_NUM_THREADS and OPENBLAS_NUM_THREADS to fit it, or raise it."
			       : "Raise the quota: the container's CPU limit, or cpu.max.";
	case CAUSE_AFFINITY:
		return "Allow more CPUs: taskset -ap, or the container's cpuset.";
	case CAUSE_OWN_THREADS:
		return finding->pool_threads ? "Use fewer threads: set OMP_NUM_THREADS=1 and "
					       "OPENBLAS_NUM_THREADS=1 "
					       "for each worker."
					     : "Use fewer threads or workers, about one busy one "
					       "for each CPU. Only "
					       "more CPUs will get more done.";
	default:
		return "Move this service or its neighbours, or give it priority (nice, or the "
		       "container's CPU weight).";
	}
}

static const char *advice_for(const struct finding *finding)
{
	const struct frame *frame = finding->culprits.top[0].frame;

	if (finding->retakes)
		return "Release the GIL less often: buffer small writes and batch small calls. Or "
		       "move this loop to another process.";
	if (finding->kind <= FINDING_LONG_HOLD && frame && frame->kind == FRAME_NATIVE)
		return "Python cannot take the GIL from C code. Hold it only around the calls into "
		       "Python, or turn this library's callbacks off.";
	switch (finding->kind) {
	case FINDING_CPU_BOUND_THREADS:
		return "More threads will not help. Spread this work over processes (more workers, "
		       "or a ProcessPoolExecutor), with a CPU for each.";
	case FINDING_CONVOY:
		return "Move the computing to another process. Until then, sys.setswitchinterval() "
		       "with a smaller value shortens each wait.";
	case FINDING_LONG_HOLD:
		return "Python cannot switch threads inside this call. Give it smaller pieces of "
		       "input, or run it in another process.";
	case FINDING_BLOCKED_HOLDING:
		return "Release the GIL around this call (Py_BEGIN_ALLOW_THREADS, ctypes.CDLL, "
		       "Cython's nogil). If it only touches memory, look for swapping or a mapped "
		       "file.";
	case FINDING_GC:
		return "Call gc.freeze() once long-lived data is loaded, so that collections skip "
		       "it, and collect less often with gc.set_threshold().";
	case FINDING_THRASHING:
		return "Use one thread for this work: it will be faster. Or give each call more "
		       "data, so that there are fewer hand-overs.";
	case FINDING_LOCK:
		return for_lock(finding);
	case FINDING_DEADLOCK:
		return finding->cycle_length
			       ? "Restart the process. Then take these locks in one order "
				 "everywhere, "
				 "or use one lock for both."
			       : "Restart the process. Then make sure that what a job waits for "
				 "needs no free worker, and give the wait a time-out.";
	case FINDING_LOOP_BLOCKED:
		return for_loop(finding);
	default:
		return for_starvation(finding);
	}
}

char *why_words_advice(const struct finding *finding)
{
	return g_strdup(advice_for(finding));
}
