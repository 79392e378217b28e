/*
 * Python under another name. With -DLATE, it loads the library in argv[1] once it gets a line. With
 * -DCOPIES_RUNTIME, it refers to libpython's runtime, which the linker then moves into the program.
 */
#include <dlfcn.h>
#include <stdio.h>

int Py_BytesMain(int argc, char **argv);

int main(int argc, char **argv)
{
#ifdef LATE
	int (*run)(int, char **);

	puts("ready");
	fflush(stdout);
	while (getchar() > '\n')
		continue;
	run = dlsym(dlopen(argv[1], RTLD_NOW | RTLD_GLOBAL), "Py_BytesMain");
	argv[1] = argv[0];
	return run(argc - 1, argv + 1);
#else
#ifdef COPIES_RUNTIME
	extern volatile char runtime[] __asm__("_PyRuntime");

	(void)runtime[0];
#endif
	return Py_BytesMain(argc, argv);
#endif
}
