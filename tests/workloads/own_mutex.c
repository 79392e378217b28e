/* Locks a mutex twice, in a frame whose locals hold the return addresses of earlier calls. */
#include <pthread.h>
#include <stdio.h>

#define OWN_FRAME __attribute__((noipa))

static pthread_mutex_t mutex = PTHREAD_MUTEX_INITIALIZER;

// NOLINTNEXTLINE(misc-no-recursion)
static OWN_FRAME int leave_traces(int depth)
{
	volatile int below = depth ? leave_traces(depth - 1) : 0;

	return below + 1;
}

static OWN_FRAME int lock_again(void)
{
	volatile char locals[300];

	locals[0] = 0;
	return pthread_mutex_lock(&mutex) + locals[0];
}

static OWN_FRAME int lock_once(void)
{
	pthread_mutex_lock(&mutex);
	leave_traces(20);
	return lock_again() + 1;
}

int main(void)
{
	puts("ready");
	fflush(stdout);
	return lock_once() + 1;
}
