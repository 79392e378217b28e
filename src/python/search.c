#include "python/search.h"

#include <errno.h>

#include "target/targets.h"

#define ATTEMPTS 3
#define DESCENDANTS_SEARCHED 64

int search_process(struct python_finder *finder, int pid, struct python **python)
{
	struct process *process;
	int status = process_open(pid, &process);

	if (status)
		return status;
	/* The list of mappings fails to read when the thread that it is read through exits. */
	status = -EAGAIN;
	for (int attempt = 0; attempt < ATTEMPTS && status == -EAGAIN; attempt++)
		status = python_find(finder, process, python);
	process_unref(process);
	return status;
}

int search_descendants(struct python_finder *finder, int pid, struct python **python)
{
	g_autoptr(GArray) descendants = targets_descendants(pid);

	for (unsigned i = 0; i < MIN(descendants->len, DESCENDANTS_SEARCHED); i++)
		if (search_process(finder, g_array_index(descendants, int, i), python) >
		    PYTHON_ABSENT)
			return g_array_index(descendants, int, i);
	return 0;
}
