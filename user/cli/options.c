#include "user/cli/options.h"

#include <errno.h>
#include <getopt.h>
#include <sys/types.h>

#include "user/clock.h"
#include "user/log.h"
#include "user/output/output_file.h"

#define DEFAULT_FREQUENCY 99
#define MAX_SECONDS 1e9
#define MIN_INTERVAL (SECOND / 10)
#define SEE_HELP "; see vmprof-bpf --help"

const char options_help[] =
	"Usage: vmprof-bpf [options] -p PID[,PID...]\n"
	"       vmprof-bpf [options] -- COMMAND...\n"
	"       vmprof-bpf [options] -a [-- COMMAND...]\n"
	"\n"
	"Profiles the CPU time of programs that run on a language VM, and says what the VM was\n"
	"doing. Needs root.\n"
	"\n"
	"  -p, --pid PID[,PID...]  running processes, with all their threads\n"
	"  -- COMMAND...           a command and its descendants, until it ends\n"
	"  -a, --all               every process (while COMMAND runs)\n"
	"  --cgroup PATH           only this cgroup (v2) and those below it\n"
	"  --comm NAME             only processes of this name\n"
	"  --idle                  with -a, idle time too\n"
	"\n"
	"  -F, --frequency HZ      samples per CPU second (default 99)\n"
	"  -d, --duration SECONDS  stop after this long (default: Ctrl-C, or the target's end)\n"
	"  -o, --output FILE       repeatable; FILE ends in " OUTPUT_ENDINGS "\n"
	"                          (default: vmprof-DATE-TIME.svg and .pb.gz)\n"
	"  --every SECONDS         write one profile for each interval, its time in its name\n"
	"  --keep N                with --every, remove all but the newest N\n"
	"\n"
	"  --unwind rules|fp       walk by unwind rules (default), or by frame pointers alone\n"
	"  --inlines               show inlined functions as frames (pprof always has them)\n"
	"  --symbols DIR           repeatable; look for debug files here too\n"
	"  --debuginfod[=URL]      download debug files (default: from $DEBUGINFOD_URLS)\n"
	"\n"
	"  --allow-unsafe-kernel   run on a patched 5.19 to 6.1.35, or 6.2 to 6.3.9\n"
	"  --verbose               show libbpf's messages\n"
	"  -h, --help              show this text\n"
	"  --version               show the version\n"
	"\n"
	"Examples:\n"
	"  sudo vmprof-bpf -p 1234 -d 30\n"
	"  sudo vmprof-bpf -F 999 -o app.svg -o app.pb.gz -- ./app\n"
	"  sudo vmprof-bpf -- dart --generate-perf-events-symbols app.dart\n"
	"  sudo vmprof-bpf -a --every 60 --keep 1440 -o /var/tmp/host.pb.gz\n";

enum {
	ALLOW_UNSAFE_KERNEL = 256,
	CGROUP,
	COMM,
	DEBUGINFOD,
	EVERY,
	IDLE,
	INLINES,
	KEEP,
	SYMBOLS,
	UNWIND,
	VERBOSE,
	SHOW_VERSION
};

static const struct option long_options[] = {
	{ "pid", required_argument, NULL, 'p' },
	{ "all", no_argument, NULL, 'a' },
	{ "cgroup", required_argument, NULL, CGROUP },
	{ "comm", required_argument, NULL, COMM },
	{ "idle", no_argument, NULL, IDLE },
	{ "every", required_argument, NULL, EVERY },
	{ "keep", required_argument, NULL, KEEP },
	{ "unwind", required_argument, NULL, UNWIND },
	{ "inlines", no_argument, NULL, INLINES },
	{ "symbols", required_argument, NULL, SYMBOLS },
	{ "debuginfod", optional_argument, NULL, DEBUGINFOD },
	{ "frequency", required_argument, NULL, 'F' },
	{ "duration", required_argument, NULL, 'd' },
	{ "output", required_argument, NULL, 'o' },
	{ "allow-unsafe-kernel", no_argument, NULL, ALLOW_UNSAFE_KERNEL },
	{ "verbose", no_argument, NULL, VERBOSE },
	{ "help", no_argument, NULL, 'h' },
	{ "version", no_argument, NULL, SHOW_VERSION },
	{ 0 },
};

static bool parse_positive(const char *text, unsigned *number)
{
	uint64_t value = 0;
	bool parsed = g_ascii_string_to_unsigned(text, 10, 1, INT_MAX, &value, NULL);

	*number = value;
	return parsed;
}

static int parse_pids(const char *list, GArray *pids)
{
	g_auto(GStrv) items = g_strsplit_set(list, ", \n", -1); /* as pidof and pgrep print them */
	unsigned before = pids->len, pid;

	for (char **item = items; *item; item++) {
		if (!**item)
			continue;
		if (!parse_positive(*item, &pid))
			return log_error(
				EINVAL,
				"-p: '%s' is not a process id; give numbers, as in -p 12,34",
				*item);
		g_array_append_val(pids, pid);
	}
	return pids->len > before ? 0
				  : log_error(EINVAL, "-p: the list is empty; give a process id");
}

static int parse_duration(const char *flag, const char *text, int64_t *duration)
{
	char *end;
	double seconds = g_ascii_strtod(text, &end);

	if (*end || !(seconds > 0 && seconds <= MAX_SECONDS))
		return log_error(
			EINVAL, "%s: '%s' is not a duration; give seconds above zero, as in %s 2.5",
			flag, text, flag);
	*duration = MAX((int64_t)(seconds * SECOND), 1);
	return 0;
}

static int apply(struct options *options, int flag, const char *word)
{
	switch (flag) {
	case 'p':
		return parse_pids(optarg, options->pids);
	case 'F':
		if (!parse_positive(optarg, &options->frequency))
			return log_error(
				EINVAL,
				"-F: '%s' is not a rate; give a whole number above zero, as in -F 999",
				optarg);
		return 0;
	case 'd':
		return parse_duration("-d", optarg, &options->duration);
	case 'a':
		options->sampling.scope = SCOPE_ALL;
		return 0;
	case CGROUP:
		options->sampling.cgroup_path = optarg;
		return *optarg ? 0
			       : log_error(EINVAL, "--cgroup: the path is empty; give a cgroup");
	case COMM:
		options->sampling.process_name = optarg;
		return *optarg ? 0
			       : log_error(EINVAL,
					   "--comm: the name is empty; give one as ps shows it");
	case IDLE:
		options->sampling.includes_idle = true;
		return 0;
	case EVERY:
		return parse_duration("--every", optarg, &options->interval);
	case KEEP:
		if (!parse_positive(optarg, &options->keep))
			return log_error(
				EINVAL,
				"--keep: '%s' is not a count; give a whole number above zero",
				optarg);
		return 0;
	case UNWIND:
		options->sampling.follows_frame_pointers = !strcmp(optarg, "fp");
		if (strcmp(optarg, "fp") != 0 && strcmp(optarg, "rules") != 0)
			return log_error(EINVAL,
					 "--unwind: there is no mode '%s'; give rules or fp",
					 optarg);
		return 0;
	case INLINES:
		options->shows_inlines = true;
		options->debug.dwarf = DWARF_AT_ANY_COST;
		return 0;
	case SYMBOLS:
		g_ptr_array_add(options->debug.folders, optarg);
		return 0;
	case DEBUGINFOD:
		options->debug.debuginfod_urls = optarg ?: getenv("DEBUGINFOD_URLS") ?: "";
		if (!*options->debug.debuginfod_urls)
			return log_error(
				EINVAL,
				"--debuginfod has no server, as sudo drops DEBUGINFOD_URLS; give --debuginfod=URL");
		return 0;
	case 'o':
		if (!output_has_known_ending(optarg))
			return log_error(
				EINVAL,
				"-o: cannot tell the format of '%s'; end it in " OUTPUT_ENDINGS,
				optarg);
		g_ptr_array_add(options->outputs, g_strdup(optarg));
		return 0;
	case ALLOW_UNSAFE_KERNEL:
		options->allow_unsafe_kernel = true;
		return 0;
	case VERBOSE:
		options->sampling.verbose = true;
		return 0;
	case 'h':
		options->action = ACTION_HELP;
		return 0;
	case SHOW_VERSION:
		options->action = ACTION_VERSION;
		return 0;
	case ':':
		return log_error(EINVAL, "%s needs a value" SEE_HELP, word);
	default:
		return log_error(EINVAL, "unknown option %s" SEE_HELP, word);
	}
}

char *time_stamped_path(const char *folder, const char *ending)
{
	g_autoptr(GDateTime) now = g_date_time_new_now_local();
	g_autofree char *stem = g_date_time_format(now, "vmprof-%Y%m%d-%H%M%S");

	for (int copy = 1;; copy++) {
		g_autofree char *name = copy == 1 ? g_strconcat(stem, ending, NULL)
						  : g_strdup_printf("%s-%d%s", stem, copy, ending);
		g_autofree char *path = g_build_filename(folder ?: "", name, NULL);

		if (!g_file_test(path, G_FILE_TEST_EXISTS))
			return g_steal_pointer(&path);
	}
}

static int settle_scope(struct options *options, char **rest)
{
	struct sampler_options *sampling = &options->sampling;
	bool is_narrowed = sampling->cgroup_path || sampling->process_name;

	if (*rest && strcmp(rest[-1], "--") != 0)
		return log_error(
			EINVAL,
			"unexpected argument '%s'; put -- before a command, or -p before a process id",
			*rest);
	if (options->pids->len && (*rest || sampling->scope == SCOPE_ALL))
		return log_error(EINVAL, "both -p and %s were given; choose one",
				 *rest ? "a command" : "-a");
	if (!options->pids->len && sampling->scope != SCOPE_ALL) {
		if (!*rest && !is_narrowed)
			return log_error(
				EINVAL,
				"nothing to profile; give -p PID, -a or -- COMMAND" SEE_HELP);
		sampling->scope = *rest ? SCOPE_DESCENDANTS : SCOPE_ALL;
	}
	if (sampling->includes_idle && (sampling->scope != SCOPE_ALL || is_narrowed))
		return log_error(
			EINVAL,
			"idle time belongs to no process or cgroup; use --idle with a plain -a");
	options->command = *rest ? rest : NULL;
	sampling->target_count = options->pids->len;
	sampling->period = SECOND / options->frequency;
	return 0;
}

static int settle_outputs(struct options *options)
{
	static const char *const default_endings[] = { ".svg", ".pb.gz" };
	bool takes_defaults = !options->outputs->len;

	if (options->keep && !options->interval)
		return log_error(EINVAL, "--keep limits a series of profiles; add --every SECONDS");
	if (options->interval && options->interval < MIN_INTERVAL)
		return log_error(EINVAL, "--every: the interval is too short; give at least 0.1");
	for (size_t i = 0; takes_defaults && i < G_N_ELEMENTS(default_endings); i++)
		g_ptr_array_add(options->outputs,
				options->interval ? g_strconcat("vmprof", default_endings[i], NULL)
						  : time_stamped_path(NULL, default_endings[i]));
	for (unsigned i = 0; i < options->outputs->len; i++) {
		if (output_holds_lines(options->outputs->pdata[i]))
			options->debug.dwarf = MAX(options->debug.dwarf, DWARF_UNLESS_COSTLY);
	}
	return 0;
}

int options_parse(int argc, char **argv, struct options *options)
{
	*options = (struct options){
		.pids = g_array_new(FALSE, FALSE, sizeof(pid_t)),
		.frequency = DEFAULT_FREQUENCY,
		.debug.folders = g_ptr_array_new(),
		.outputs = g_ptr_array_new_with_free_func(g_free),
	};
	for (int word = optind, flag;
	     (flag = getopt_long(argc, argv, "+:ap:F:d:o:h", long_options, NULL)) != -1;
	     word = optind) {
		int err = apply(options, flag, argv[word]);

		if (err || options->action != ACTION_CAPTURE)
			return err;
	}
	return settle_scope(options, argv + optind) ?: settle_outputs(options);
}

void options_clear(struct options *options)
{
	g_array_unref(options->pids);
	g_ptr_array_unref(options->debug.folders);
	g_ptr_array_unref(options->outputs);
}
