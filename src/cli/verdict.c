#include "cli/verdict.h"

#include "base/log.h"
#include "cli/options.h"
#include "cli/run.h"
#include "report/why_json.h"
#include "report/why_text.h"

enum {
	OPTION_JSON = 768,
	OPTION_FAIL_ON
};

static const struct argp_option options[] = {
	{"json", OPTION_JSON, NULL, 0, "every finding, in one JSON object", 0},
	{0},
};

static error_t parse(int key, char *argument, struct argp_state *state)
{
	struct verdict *verdict = state->input;

	switch (key) {
	case ARGP_KEY_INIT:
		verdict->outputs.needs |= NEEDS_DIAGNOSIS;
		state->child_inputs[0] = &verdict->outputs;
		return 0;
	case OPTION_JSON:
		verdict->json = true;
		return 0;
	case ARGP_KEY_SUCCESS:
		if (verdict->json && outputs_stdout_format(&verdict->outputs))
			options_refuse(state, "--json and -o - both need stdout: give -o a file");
		return 0;
	default:
		return ARGP_ERR_UNKNOWN;
	}
}

static const struct argp argp = {
	.options = options, .parser = parse, .children = outputs_argp_children};
const struct argp_child verdict_argp_children[] = {{.argp = &argp}, {0}};

int verdict_give(struct verdict *verdict, const struct profile *profile)
{
	struct diagnosis *diagnosis = diagnosis_new(profile);
	FILE *out = outputs_stdout_format(&verdict->outputs) ? stderr : stdout;
	int error;

	diagnosis->obstacle = verdict->obstacle;
	if (!verdict->silent)
		(verdict->json ? why_json_write : why_text_write)(out, diagnosis);
	error = run_flush();
	error = outputs_write(&verdict->outputs, profile, diagnosis) ?: error;
	/* The parent of a pre-fork server is healthy however its workers suffer. */
	if (!error && profile->report->settings.untraced_children && !diagnosis->obstacle &&
	    !verdict->silent)
		log_status("The target has children, which were not traced: follow them to judge "
			   "them too.");
	diagnosis_free(diagnosis);
	return error;
}

int verdict_status(const struct verdict *verdict, int status)
{
	return status;
}
