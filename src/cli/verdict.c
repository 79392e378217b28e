#include "cli/verdict.h"

#include <errno.h>

#include "base/log.h"
#include "base/streams.h"
#include "cli/options.h"
#include "report/why_json.h"
#include "report/why_text.h"
#include "report/why_words.h"

enum {
	OPTION_JSON = 768,
	OPTION_FAIL_ON
};

static const struct argp_option options[] = {
	{"json", OPTION_JSON, nullptr, 0, "every finding, in one JSON object", 0},
	{"fail-on", OPTION_FAIL_ON, "KIND[,KIND...]", 0,
	 "cpu-bound-threads, convoy, long-hold, blocked-holding, gc, cpu-starved, lock, deadlock, "
	 "loop-blocked, thrashing or any: exit with 3 on such a finding",
	 0},
	{0},
};

static error_t parse(int key, char *argument, struct argp_state *state)
{
	struct verdict *verdict = state->input;
	g_autofree char *complaint = nullptr;

	switch (key) {
	case ARGP_KEY_INIT:
		verdict->outputs.needs |= NEEDS_DIAGNOSIS;
		state->child_inputs[0] = &verdict->outputs;
		return 0;
	case OPTION_JSON:
		verdict->json = true;
		return 0;
	case OPTION_FAIL_ON:
		complaint = fail_on_parse(&verdict->fail_on, argument);
		if (complaint)
			options_refuse(state, "%s", complaint);
		return 0;
	case ARGP_KEY_SUCCESS:
		if (!verdict->outputs.files->len &&
		    (verdict->outputs.view || verdict->outputs.format_name))
			log_status("--view and --format apply only to files: add -o FILE.");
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

/* With `report -o`, this line is all that a pipeline's log gets. */
static void tell_failure(const struct finding *finding)
{
	const struct frame *frame = finding->culprits.top[0].frame;
	g_autofree char *place =
		frame && finding->kind != FINDING_CPU_STARVED ? why_words_place(frame) : nullptr;

	log_status("Failing, as --fail-on asks: there is a %s finding%s%s.",
		   finding_kind_name(finding->kind), place ? " in " : "", place ?: "");
}

int verdict_give(struct verdict *verdict, const struct profile *profile)
{
	struct diagnosis *diagnosis = diagnosis_new(profile, outputs_apps(&verdict->outputs));
	const struct finding *failure = fail_on_match(&verdict->fail_on, diagnosis);
	FILE *out = outputs_stdout_format(&verdict->outputs) ? stderr : stdout;
	int error;

	if (!verdict->silent)
		(verdict->json ? why_json_write : why_text_write)(out, diagnosis);
	error = streams_flush();
	error = outputs_write(&verdict->outputs, profile, diagnosis) ?: error;
	verdict->failed = failure != nullptr;
	if (failure)
		tell_failure(failure);
	if (!error && !failure && diagnosis->obstacle &&
	    (verdict->fail_on.kinds || verdict->fail_on.any))
		verdict->unjudged =
			log_error(-ENODATA, "--fail-on cannot pass a run that was not judged: %s",
				  why_words_obstacle(diagnosis->obstacle));
	diagnosis_free(diagnosis);
	return error;
}

int verdict_status(const struct verdict *verdict, int status)
{
	if (status || verdict->unjudged)
		return status ?: EXIT_FAILURE;
	return verdict->failed ? FAIL_ON_EXIT_STATUS : EXIT_SUCCESS;
}
