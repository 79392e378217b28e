/* The input is a list of bytes to damage in a sound stack: two of position, and one of value. */
#include "../unit/fake_frames.h"
#include "python/code.h"

static bool has_code(void *context, uint64_t id)
{
	return false;
}

static void parse_code(void *context, const void *record, size_t size)
{
	struct python_code *code = python_code_parse(record, size);

	if (!code)
		abort();
	python_code_line(code, 4);
	python_code_free(code);
}

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size)
{
	struct fake fake = fake_open();

	fake_enter(&fake);
	fake_call(&fake, fake_code(&fake, "outer"), 1);
	fake_call(&fake, fake_code(&fake, "inner"), 2);
	for (size_t at = 1; at + 3 <= size; at += 3)
		fake.memory[(data[at] << 8 | data[at + 1]) % fake.used] = data[at + 2];
	if (size && data[0] > 200)
		fake.layout = fake_layout(8 + data[0] % 4);

	struct python_walker *walker =
		python_walker_new(&(struct code_sink){has_code, parse_code, nullptr});
	struct python_image image = {1, fake.process, &fake.layout, 1};

	if (python_walker_walk(walker, &image, fake.tstate, 0).count > PYTHON_MAX_FRAMES)
		abort();
	python_walker_free(walker);
	fake_close(&fake);
	return 0;
}
