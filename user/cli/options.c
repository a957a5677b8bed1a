#include "user/cli/options.h"

#include <errno.h>
#include <getopt.h>
#include <sys/types.h>

#include "user/clock.h"
#include "user/log.h"
#include "user/output/output_file.h"

#define DEFAULT_FREQUENCY 99
#define MAX_SECONDS 1e9
#define SEE_HELP "; see vmprof-bpf --help"

const char options_help[] =
	"Usage: vmprof-bpf [options] -p PID[,PID...]\n"
	"       vmprof-bpf [options] -- COMMAND...\n"
	"\n"
	"Profiles the CPU time of programs that run on a language VM, and says what the VM was\n"
	"doing. Needs root.\n"
	"\n"
	"  -p, --pid PID[,PID...]  running processes, with all their threads\n"
	"  -- COMMAND...           a command and its descendants, until it ends\n"
	"  -F, --frequency HZ      samples per CPU second (default 99)\n"
	"  -d, --duration SECONDS  stop after this long (default: Ctrl-C, or the target's end)\n"
	"  -o, --output FILE       repeatable; FILE ends in " OUTPUT_ENDINGS "\n"
	"                          (default: vmprof-DATE-TIME.svg and .pb.gz)\n"
	"  --allow-unsafe-kernel   run on a patched 5.19 to 6.1.35, or 6.2 to 6.3.9\n"
	"  --verbose               show libbpf's messages\n"
	"  -h, --help              show this text\n"
	"  --version               show the version\n"
	"\n"
	"Examples:\n"
	"  sudo vmprof-bpf -p 1234 -d 30\n"
	"  sudo vmprof-bpf -F 999 -o app.svg -o app.pb.gz -- ./app\n"
	"  sudo vmprof-bpf -- dart --generate-perf-events-symbols app.dart\n";

enum {
	ALLOW_UNSAFE_KERNEL = 256,
	VERBOSE,
	VERSION
};

static const struct option long_options[] = {
	{ "pid", required_argument, NULL, 'p' },
	{ "frequency", required_argument, NULL, 'F' },
	{ "duration", required_argument, NULL, 'd' },
	{ "output", required_argument, NULL, 'o' },
	{ "allow-unsafe-kernel", no_argument, NULL, ALLOW_UNSAFE_KERNEL },
	{ "verbose", no_argument, NULL, VERBOSE },
	{ "help", no_argument, NULL, 'h' },
	{ "version", no_argument, NULL, VERSION },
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

static int parse_duration(const char *text, int64_t *duration)
{
	char *end;
	double seconds = g_ascii_strtod(text, &end);

	if (*end || !(seconds > 0 && seconds <= MAX_SECONDS))
		return log_error(
			EINVAL, "-d: '%s' is not a duration; give seconds above zero, as in -d 2.5",
			text);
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
		return parse_duration(optarg, &options->duration);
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
		options->verbose = true;
		return 0;
	case 'h':
		options->action = ACTION_HELP;
		return 0;
	case VERSION:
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

static int take_command(struct options *options, char **rest)
{
	if (*rest && strcmp(rest[-1], "--") != 0)
		return log_error(
			EINVAL,
			"unexpected argument '%s'; put -- before a command, or -p before a process id",
			*rest);
	if (*rest && options->pids->len)
		return log_error(EINVAL, "both -p and a command were given; choose one");
	if (!*rest && !options->pids->len)
		return log_error(EINVAL, "nothing to profile; give -p PID or -- COMMAND" SEE_HELP);
	options->command = *rest ? rest : NULL;
	return 0;
}

int options_parse(int argc, char **argv, struct options *options)
{
	*options = (struct options){
		.pids = g_array_new(FALSE, FALSE, sizeof(pid_t)),
		.frequency = DEFAULT_FREQUENCY,
		.outputs = g_ptr_array_new_with_free_func(g_free),
	};
	for (int word = optind, flag;
	     (flag = getopt_long(argc, argv, "+:p:F:d:o:h", long_options, NULL)) != -1;
	     word = optind) {
		int err = apply(options, flag, argv[word]);

		if (err || options->action != ACTION_CAPTURE)
			return err;
	}
	if (!options->outputs->len) {
		g_ptr_array_add(options->outputs, time_stamped_path(NULL, ".svg"));
		g_ptr_array_add(options->outputs, time_stamped_path(NULL, ".pb.gz"));
	}
	return take_command(options, argv + optind);
}

void options_clear(struct options *options)
{
	g_array_unref(options->pids);
	g_ptr_array_unref(options->outputs);
}
