#include "base/threads.h"

#include <pthread.h>
#include <signal.h>

int threads_start(void *(*run)(void *argument), void *argument)
{
	sigset_t all, before;
	pthread_t thread;
	int error;

	sigfillset(&all);
	sigdelset(&all, SIGTTOU); /* blocked, it would let a background job write despite tostop */
	pthread_sigmask(SIG_BLOCK, &all, &before);
	error = pthread_create(&thread, nullptr, run, argument);
	pthread_sigmask(SIG_SETMASK, &before, nullptr);
	if (!error)
		pthread_detach(thread);
	return -error;
}
