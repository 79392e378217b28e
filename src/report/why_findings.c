#include "report/why_findings.h"

#include <inttypes.h>

#define MENTIONED_FRACTION 20 /* of a cost */
#define FOREIGN_FRACTION 4    /* of a wait */

const char *why_words_title(const struct finding *finding)
{
	static const char *const titles[FINDING_KIND_COUNT] = {
		[FINDING_CPU_BOUND_THREADS] = "several threads want to run Python at once",
		[FINDING_CONVOY] = "I/O threads queue behind one that computes",
		[FINDING_LONG_HOLD] = "one call runs for long with the GIL",
		[FINDING_BLOCKED_HOLDING] = "a thread blocks with the GIL",
		[FINDING_GC] = "garbage collections take the time",
		[FINDING_CPU_STARVED] = "threads are ready to run but get no CPU",
		[FINDING_LOCK] = "threads queue for a lock",
		[FINDING_DEADLOCK] = "threads can never go on",
		[FINDING_LOOP_BLOCKED] = "an event loop is kept from its other tasks",
		[FINDING_THRASHING] = "threads pass the GIL to and fro",
	};

	if (finding->kind == FINDING_DEADLOCK && !finding->cycle_length)
		return "jobs wait, and no thread works";
	return finding->pooled ? "threads queue for a pool" : titles[finding->kind];
}

char *why_words_loss(const struct finding *finding)
{
	static const char *const around[FINDING_KIND_COUNT][2] = {
		[FINDING_CPU_BOUND_THREADS] = {"GIL waits behind ", ""},
		[FINDING_CONVOY] = {"GIL waits while ", " computes"},
		[FINDING_LONG_HOLD] = {"GIL waits behind a long call in ", ""},
		[FINDING_BLOCKED_HOLDING] = {"GIL waits while ", " blocks"},
		[FINDING_GC] = {"garbage collection, set off by ", ""},
		[FINDING_LOCK] = {"queueing for a lock that ", " holds"},
		[FINDING_DEADLOCK] = {"a deadlock in ", ""},
		[FINDING_LOOP_BLOCKED] = {"", ", which blocks the event loop"},
		[FINDING_THRASHING] = {"GIL hand-overs, which ", " causes"},
	};
	const struct culprit *culprit = finding->culprits.top;
	g_autofree char *function =
		why_words_function(culprit->ns ? culprit->frame : finding->victim.frame);

	if (finding->kind == FINDING_CPU_STARVED)
		return g_strdup("waiting for a CPU");
	if (finding->kind == FINDING_LOCK && !culprit->ns)
		return g_strdup_printf("queueing for a %s, in %s",
				       finding->pooled ? "pool" : "lock", function);
	if (!culprit->ns)
		return g_strdup_printf("%s, in code that was not sampled",
				       finding->kind == FINDING_GC ? "garbage collection"
								   : "waiting for the GIL");
	return g_strconcat(finding->pooled ? "queueing for a pool that " : around[finding->kind][0],
			   function, around[finding->kind][1], nullptr);
}

static char *cause_of_starvation(const struct finding *finding)
{
	const struct process_report *process = finding->process;

	switch (finding->cause) {
	case CAUSE_QUOTA:
		return g_strdup_printf("The process is throttled by a quota of %g CPU.",
				       process->quota_millicpus / 1000.0);
	case CAUSE_AFFINITY:
		return g_strdup_printf("Its affinity keeps the process to %u CPU%s.", process->cpus,
				       text_plural(process->cpus));
	case CAUSE_OWN_THREADS:
		return g_strdup_printf(
			"About %.0f of its own threads want to run at once, on %u CPU%s.",
			finding->runnable_threads, process->cpus, text_plural(process->cpus));
	default:
		return g_strdup("Other programs take the CPUs that it may use.");
	}
}

char *why_words_deed(const struct finding *finding)
{
	const struct culprit *culprit = finding->culprits.top;
	g_autofree char *place =
		why_words_place(culprit->ns ? culprit->frame : finding->victim.frame);
	g_autofree char *doing = why_words_meanwhile(&finding->meanwhile);
	g_autofree char *inside = why_words_function(culprit->inside);

	if (finding->kind == FINDING_CPU_STARVED)
		return cause_of_starvation(finding);
	if (!culprit->ns)
		return g_strdup_printf("They wait in %s. The holder was not seen.", place);
	if (finding->kind == FINDING_LOOP_BLOCKED)
		return g_strdup_printf("%s stalls it %s of the time, %s.", place,
				       why_words_percent(finding->cost_ns, finding->life_ns).text,
				       doing);
	if (finding->meanwhile.known)
		return g_strdup_printf("%s keeps it while %s.", place, doing);
	if (finding->kind == FINDING_DEADLOCK && culprit[1].ns) {
		g_autofree char *other = why_words_place(culprit[1].frame);

		return g_strdup_printf("They are stuck in %s and %s.", place, other);
	}
	if (finding->kind == FINDING_DEADLOCK)
		return g_strdup_printf("They are stuck in %s.", place);
	return g_strdup_printf("The culprit is %s%s%s.", place, culprit->inside ? ", inside " : "",
			       culprit->inside ? inside : "");
}

/* A thread's waits are counted whatever caused them, so only the cost is this finding's own. */
static void add_waits(GString *text, const struct finding *finding)
{
	const struct thread_report *victims = &finding->victims;
	uint64_t all_ns = victims->state_ns[STATE_GIL_WAIT], own_ns = MIN(all_ns, finding->cost_ns);
	bool mixed = all_ns - own_ns > all_ns / MENTIONED_FRACTION;

	g_string_append_printf(
		text, "%" PRIu64 " thread%s waited %s time%s, %s on average%s", victims->folded,
		text_plural(victims->folded), text_count(MAX(victims->gil_waits, 1)).text,
		text_plural(MAX(victims->gil_waits, 1)),
		text_duration((mixed ? own_ns : all_ns) / MAX(victims->gil_waits, 1)).text,
		mixed ? " from this cause alone" : "");
}

static void add_turn_length(GString *text, const struct finding *finding)
{
	const struct thread_report *victims = &finding->victims;

	add_waits(text, finding);
	g_string_append_printf(
		text, ", to run for only %s each time.",
		text_duration(victims->state_ns[STATE_ON_CPU] / MAX(victims->gil_waits, 1)).text);
}

/* The longest wait is this finding's only if all other causes could not make much of it. */
static bool owns_longest_wait(const struct finding *finding)
{
	return finding->other_wait_ns <= finding->victims.gil_wait_max_ns / FOREIGN_FRACTION;
}

static void add_retakes(GString *text, const struct finding *finding)
{
	const struct thread_report *victims = &finding->victims;
	/* A wait that has yet to end is in the total, but not in the maximum. */
	uint64_t longest_ns = MAX(victims->gil_wait_max_ns,
				  victims->state_ns[STATE_GIL_WAIT] /
					  (victims->gil_waits + MAX(victims->folded, 1)));

	if (!finding->retakes)
		return;
	g_string_append_printf(
		text,
		" The longest wait was %s: each time the culprit releases the GIL it "
		"takes it straight back, which starves the waiter.",
		text_duration(longest_ns).text);
}

static void add_turns(GString *text, const struct finding *finding)
{
	g_string_append_printf(text, "Threads took turns with the GIL for %s of %s. ",
			       text_duration(MIN(finding->held_ns, finding->life_ns)).text,
			       text_duration(finding->life_ns).text);
	add_waits(text, finding);
	g_string_append_c(text, '.');
	add_retakes(text, finding);
}

static void add_convoy(GString *text, const struct finding *finding)
{
	uint64_t interval_ns = finding->process->switch_interval_ns;

	add_turn_length(text, finding);
	if (interval_ns && !finding->retakes)
		g_string_append_printf(text, " The switch interval is %s.",
				       text_duration(interval_ns).text);
	add_retakes(text, finding);
}

static void add_thrashing(GString *text, const struct finding *finding)
{
	if (!finding->curbed) {
		add_turn_length(text, finding);
		return;
	}
	add_waits(text, finding);
	g_string_append(text, ". This line keeps releasing the GIL and taking it back. CPUs were "
			      "short: with more, more of those releases would be hand-overs.");
}

static void add_stalls(GString *text, const struct finding *finding, const char *holds)
{
	const struct thread_report *victims = &finding->victims;

	g_string_append_printf(text, "%s for %s of %s.", holds,
			       text_duration(finding->held_ns).text,
			       text_duration(finding->life_ns).text);
	if (!victims->folded)
		return;
	g_string_append_printf(text, " %" PRIu64 " thread%s waited", victims->folded,
			       text_plural(victims->folded));
	if (!victims->gil_waits)
		g_string_append(text, ", and never got the GIL");
	else if (owns_longest_wait(finding))
		g_string_append_printf(text, ", for up to %s at a time",
				       text_duration(victims->gil_wait_max_ns).text);
	g_string_append_c(text, '.');
}

static void add_starvation(GString *text, const struct finding *finding)
{
	const uint64_t *state_ns = finding->victims.state_ns;
	unsigned cpus = finding->process->cpus;
	g_autofree char *cause = cause_of_starvation(finding);

	if (finding->cause == CAUSE_AFFINITY)
		g_string_append_printf(text, "The process may use %u CPU%s.", cpus,
				       text_plural(cpus));
	else
		g_string_append(text, cause);
	g_string_append_printf(text, " Its threads ran for %s in %s, and queued for a CPU for %s.",
			       text_duration(state_ns[STATE_ON_CPU]).text,
			       text_duration(finding->life_ns).text,
			       text_duration(state_ns[STATE_RUN_QUEUE]).text);
	if (finding->pool_threads)
		g_string_append_printf(text, " Native pools add %u busy thread%s.",
				       finding->pool_threads, text_plural(finding->pool_threads));
	if (finding->behind_ns > finding->cost_ns / MENTIONED_FRACTION)
		g_string_append_printf(
			text, " They waited %s for the GIL behind a thread that had no CPU.",
			text_duration(finding->behind_ns).text);
	if (finding->one_cpu_ns > finding->cost_ns / MENTIONED_FRACTION)
		g_string_append_printf(
			text,
			" They took turns with the GIL for %s, as they would with the one CPU.",
			text_duration(finding->one_cpu_ns).text);
}

static void add_queue(GString *text, const struct finding *finding)
{
	g_autofree char *doing = why_words_meanwhile(&finding->meanwhile);

	g_string_append_printf(text, "%" PRIu64 " thread%s queued, %.1f at a time on average.",
			       finding->victims.folded, text_plural(finding->victims.folded),
			       (double)finding->cost_ns / (double)finding->life_ns);
	if (finding->meanwhile.known)
		g_string_append_printf(text, " Meanwhile the holder%s mostly %s.",
				       finding->pooled ? "s were" : " was", doing);
	else
		g_string_append(text, " No code that holds it was seen.");
}

static void add_deadlock(GString *text, const struct finding *finding)
{
	uint64_t stuck = finding->victims.folded;
	unsigned shown = MIN(finding->cycle_length, CYCLE_THREADS_KEPT);

	if (!finding->cycle_length) {
		g_string_append_printf(text,
				       "%" PRIu64 " job%s waited with no time-out for the last %s, "
				       "while no thread did any work that could end the wait.",
				       stuck, stuck == 1 ? " has" : "s have",
				       text_duration(finding->longest_ns).text);
		return;
	}
	for (unsigned i = 0; i < shown && finding->cycle[i].thread; i++) {
		g_autofree char *thread = why_words_thread(finding->cycle[i].thread);
		g_autofree char *place = why_words_place(finding->cycle[i].frame);

		g_string_append_printf(text, "%s%s%s waits in %s for ", i ? "" : "The ", thread,
				       i ? ", which" : "", place);
	}
	if (finding->cycle_length > shown)
		g_string_append_printf(text, "%u more, and the last for ",
				       finding->cycle_length - shown);
	g_string_append(text, finding->cycle_length == 1 ? "itself." : "the first.");
	if (stuck > finding->cycle_length)
		g_string_append_printf(text, " Queued behind them: %" PRIu64 " more.",
				       stuck - finding->cycle_length);
}

static void add_steps(GString *text, const struct finding *finding)
{
	g_autofree char *doing = why_words_meanwhile(&finding->meanwhile);

	g_string_append_printf(text, "The loop ran no other task for %s of %s, mostly %s.",
			       text_duration(finding->cost_ns).text,
			       text_duration(finding->life_ns).text, doing);
	if (finding->count)
		g_string_append_printf(text, " %s step%s took long, up to %s.",
				       text_count(finding->count).text, text_plural(finding->count),
				       text_duration(finding->longest_ns).text);
}

char *why_words_evidence(const struct finding *finding)
{
	GString *text = g_string_new(nullptr);

	switch (finding->kind) {
	case FINDING_CPU_BOUND_THREADS:
		add_turns(text, finding);
		break;
	case FINDING_CONVOY:
		add_convoy(text, finding);
		break;
	case FINDING_THRASHING:
		add_thrashing(text, finding);
		break;
	case FINDING_LONG_HOLD:
		add_stalls(text, finding,
			   "Calls that ran far past the switch interval kept the GIL");
		break;
	case FINDING_BLOCKED_HOLDING:
		add_stalls(text, finding, "The GIL's holder was asleep in the kernel");
		break;
	case FINDING_GC:
		add_stalls(text, finding, "The collector ran");
		break;
	case FINDING_LOCK:
		add_queue(text, finding);
		break;
	case FINDING_DEADLOCK:
		add_deadlock(text, finding);
		break;
	case FINDING_LOOP_BLOCKED:
		add_steps(text, finding);
		break;
	default:
		add_starvation(text, finding);
	}
	return g_string_free(text, FALSE);
}
