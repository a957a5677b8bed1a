/* Takes a capture's first steps, and says how each went. */
#include <sched.h>
#include <sys/resource.h>

#include "user/base/log.h"
#include "user/base/text.h"
#include "user/capture/preflight.h"
#include "user/cli/subcommands.h"
#include "user/output/style.h"
#include "user/process/process.h"
#include "vmmap/base/range_map.h"

/* The profiler keeps each mapped file open. */
#define AMPLE_DESCRIPTORS 4096
#define MAX_LISTED_FILES 6

enum verdict {
	OK,
	NOTE,
	FAIL
};

struct doctor {
	const struct options *options;
	bool has_failed;
};

G_GNUC_PRINTF(4, 5)
static void say(struct doctor *doctor, enum verdict verdict, const char *subject,
		const char *format, ...)
{
	static const char *const words[] = { "ok", "note", "FAIL" };
	struct style style = style_for(stdout);
	va_list arguments;

	va_start(arguments, format);
	g_autofree char *raw = g_strdup_vprintf(format, arguments);
	va_end(arguments);

	g_autofree char *text = text_printable(raw);

	printf("%s%-6s%s%-12s%s\n",
	       verdict == FAIL ? style.bad
	       : verdict == OK ? style.good
			       : "",
	       words[verdict], style.plain, subject, text);
	doctor->has_failed |= verdict == FAIL;
}

/* Judges a check that was made while the log was held, and holds it for the next. */
static bool judge(struct doctor *doctor, int err, const char *subject, const char *if_well)
{
	g_autofree char *problem = log_release();

	if (err || if_well)
		say(doctor, err ? FAIL : OK, subject, "%s", err ? problem : if_well);
	log_hold();
	return !err;
}

static void try_sampling(struct doctor *doctor)
{
	struct sampler *sampler = NULL;
	struct sideband *sideband;
	int cpu = sched_getcpu();

	if (!judge(doctor, sampler_new(&doctor->options->sampling, &sampler), "BPF",
		   "the tick program loads"))
		return;
	sideband = sideband_new();
	judge(doctor,
	      MIN(sideband_start_cpu(sideband, cpu), 0)
		      ?: clocks_start(sampler_clocks(sampler), cpu),
	      "Clocks", "perf events can be opened");
	sideband_free(sideband);
	sampler_free(sampler);
}

static void examine_machine(struct doctor *doctor)
{
	const struct options *options = doctor->options;
	g_autofree char *rate =
		g_strdup_printf("up to %u Hz", kernel_setting("perf_event_max_sample_rate", 0));
	unsigned depth = kernel_setting("perf_event_max_stack", MAX_STACKMAP_FRAMES);
	struct utsname kernel;
	struct rlimit files;

	uname(&kernel);
	getrlimit(RLIMIT_NOFILE, &files);

	bool can_try =
		judge(doctor, check_kernel(options->allow_unsafe_kernel), "Kernel", kernel.release);

	can_try &= judge(doctor, check_btf(), "BTF", "present");
	judge(doctor, check_procfs(), "/proc", NULL);
	if (can_try)
		try_sampling(doctor);
	judge(doctor, check_rate(options->frequency), "Rate", rate);
	if (depth < MAX_STACKMAP_FRAMES)
		say(doctor, NOTE, "Depth",
		    "kernel stacks are cut at %u frames; run sysctl kernel.perf_event_max_stack=%d",
		    depth, MAX_STACKMAP_FRAMES);
	say(doctor, files.rlim_max < AMPLE_DESCRIPTORS ? NOTE : OK, "Open files", "up to %lu%s",
	    files.rlim_max,
	    files.rlim_max < AMPLE_DESCRIPTORS
		    ? ", which -a may run out of; raise it with ulimit -n"
		    : "");
}

static void examine_vm(struct doctor *doctor, struct process *process)
{
	const struct vm_probe *probe = &process->probe;
	const GPtrArray *notes = process->context->profile->notes;
	bool has_code_map = process->code_map.id || process->dump.file;

	if (!probe->vm)
		say(doctor, OK, "VM", "none that is known, so it gets native stacks");
	else if (probe->problem)
		say(doctor, NOTE, "VM", "%s, but %s; it gets no tags", probe->vm->name,
		    probe->problem);
	else
		say(doctor, OK, "VM", "%s", probe->vm->description);

	code_map_report(&process->code_map, process->context->profile);
	for (unsigned i = 0; i < notes->len; i++)
		say(doctor, NOTE, "Code map", "%s", (const char *)notes->pdata[i]);
	if (probe->advice[has_code_map])
		say(doctor, FAIL, "Code map", "it %s", probe->advice[has_code_map]);
	else if (process->code_map.id)
		say(doctor, OK, "Code map", "/tmp/perf-%d.map", process->identity.inner_pid);
	else if (has_code_map)
		say(doctor, OK, "Code map", "%s", process->dump.mapping.path);
	else if (process->space.has_generated_code && !probe->id)
		say(doctor, NOTE, "Code map",
		    "it has generated code and no perf map; for Java, start it with -XX:+PreserveFramePointer, and run jcmd %d Compiler.perfmap",
		    process->identity.pid);
	else
		say(doctor, OK, "Code map", "none is needed");
}

static void examine_symbols(struct doctor *doctor, struct process *process)
{
	const struct range_map *mappings = process->space.mappings;
	g_autoptr(GString) stripped = g_string_new(NULL);
	unsigned whole = 0, partial = 0;

	for (const struct range *r = range_map_next(mappings, 0); r;
	     r = range_map_next(mappings, r->span.end)) {
		const struct mapping *mapping = r->value;
		const struct binary *binary = mapping->code.binary;
		const struct site *site =
			sites_at(&process->sites, r->span.start); /* loads its names */

		if (mapping->open_error)
			say(doctor, NOTE, "Symbols", "%s cannot be read (%s); run as root",
			    mapping->report.path, strerror(-mapping->open_error));
		if (!binary || !mapping->report.inode)
			continue;
		if (binary->debug_file || object_has_section(binary->object, ".symtab") ||
		    object_has_section(binary->object, ".gopclntab"))
			whole++;
		else if (site->is_managed)
			say(doctor, FAIL, "Symbols",
			    "%s is stripped, so its code has no names; pass the folder of its debug file with --symbols",
			    mapping->report.path);
		else if (partial++ < MAX_LISTED_FILES)
			g_string_append_printf(stripped, "%s%s", stripped->len ? ", " : "",
					       basename(mapping->report.path));
	}
	say(doctor, OK, "Symbols", "whole in %u file%s", whole, whole == 1 ? "" : "s");
	if (partial)
		say(doctor, NOTE, "Symbols",
		    "only exported functions have names in %s%s; install their debug packages, or pass --symbols DIR or --debuginfod=URL",
		    stripped->str, partial > MAX_LISTED_FILES ? " and more" : "");
}

static void examine_process(struct doctor *doctor, pid_t pid)
{
	struct process_context context = { 0 };
	struct process_status status;

	printf("\nProcess %d\n", pid);
	if (!judge(doctor, check_process(pid, &status), "Access", NULL) ||
	    !judge(doctor, binary_cache_new(&doctor->options->debug, &context.binaries), "Symbols",
		   NULL))
		return;
	context.profile = profile_new();

	struct process *process = process_find_running(&context, status.pid);

	process_prepare(process);
	examine_vm(doctor, process);
	examine_symbols(doctor, process);
	process_finish(process);
	binary_cache_free(context.binaries);
	profile_free(context.profile);
}

int run_doctor(struct options *options)
{
	struct doctor doctor = { options };

	log_hold();
	examine_machine(&doctor);
	for (unsigned i = 0; i < options->pids->len; i++)
		examine_process(&doctor, g_array_index(options->pids, pid_t, i));
	g_free(log_release());
	return doctor.has_failed ? EXIT_FAILURE : EXIT_SUCCESS;
}
