/* A library whose own threads take the GIL, and compute with it in C. */
#include <pthread.h>
#include <stdbool.h>
#include <time.h>
#include <unistd.h>

int PyGILState_Ensure(void);
void PyGILState_Release(int state);

bool computes_with_gil = true;

static double cpu_seconds(void)
{
	struct timespec now;

	clock_gettime(CLOCK_THREAD_CPUTIME_ID, &now);
	return (double)now.tv_sec + (double)now.tv_nsec / 1e9;
}

__attribute__((noinline)) void report_progress(void)
{
	int state = computes_with_gil ? PyGILState_Ensure() : 0;

	for (double end = cpu_seconds() + 0.05; cpu_seconds() < end;)
		for (volatile int i = 0; i < 100000; i++)
			;
	PyGILState_Release(computes_with_gil ? state : PyGILState_Ensure());
}

static void *decode(void *unused)
{
	for (;;) {
		report_progress();
		usleep(5000);
	}
	return NULL;
}

void start_decoders(void)
{
	pthread_t thread;

	for (int i = 0; i < 2; i++)
		pthread_create(&thread, NULL, decode, NULL);
}
