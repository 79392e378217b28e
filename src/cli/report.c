/* gilscope report: the verdict and the files of a recording, with no root and no target. */
#include "cli/commands.h"
#include "cli/options.h"
#include "cli/replay.h"
#include "cli/verdict.h"

struct request {
	const char *path;
	struct verdict verdict;
};

static error_t parse(int key, char *argument, struct argp_state *state)
{
	struct request *request = state->input;

	switch (key) {
	case ARGP_KEY_INIT:
		state->child_inputs[0] = &request->verdict;
		return 0;
	case ARGP_KEY_ARG:
		if (request->path)
			options_refuse(state,
				       "unexpected argument '%s': report reads one recording, and "
				       "-o names what it writes",
				       argument);
		request->path = argument;
		return 0;
	case ARGP_KEY_SUCCESS:
		if (!request->path)
			options_refuse(state,
				       "no recording: name a file that -o FILE.gilscope made");
		if (outputs_overwrite(&request->verdict.outputs, request->path))
			options_refuse(state,
				       "-o would replace the recording '%s': choose another name",
				       request->path);
		return 0;
	default:
		return ARGP_ERR_UNKNOWN;
	}
}

static const struct argp argp = {
	.parser = parse,
	.children = verdict_argp_children,
	.args_doc = "RECORDING",
	.doc = "Gives the verdict on a recording, or with -o writes it in other formats. It needs "
	       "neither root nor the target.\v"
	       "Examples:\n"
	       "  gilscope report run.gilscope                  what `why` would have printed\n"
	       "  gilscope report run.gilscope -o run.html      one file to share\n"
	       "  gilscope report run.gilscope --fail-on lock   exit with 3 on such a finding",
};

int report_main(int argc, char **argv)
{
	struct request request = {};
	struct verdict *verdict = &request.verdict;
	struct window window = {};
	int error;

	options_parse(&argp, argc, argv, &request, nullptr);
	verdict->silent = verdict->outputs.files->len && !verdict->json;
	error = outputs_open(&verdict->outputs);
	if (!error)
		error = replay_file(request.path, &verdict->outputs, &window);
	if (!error)
		error = verdict_give(verdict, window.profile);
	outputs_clear(&verdict->outputs);
	window_clear(&window);
	return verdict_status(verdict, error ? EXIT_FAILURE : EXIT_SUCCESS);
}
