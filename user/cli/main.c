#include <stdio.h>

#include "user/cli/capture.h"
#include "user/process/procfs.h"

#define EXIT_USAGE 2

static char *describe_target(const struct options *options)
{
	if (options->sampling.scope == SCOPE_ALL)
		return g_strconcat("All processes on ", g_get_host_name(), NULL);
	if (options->command) {
		g_autofree char *program = g_path_get_basename(options->command[0]);
		g_autofree char *arguments = g_strjoinv(" ", options->command + 1);

		return g_strjoin(" ", program, arguments, NULL);
	}

	pid_t first = g_array_index(options->pids, pid_t, 0);
	g_auto(GStrv) argv = procfs_command_line(first);
	g_autofree char *program = g_path_get_basename(argv ? argv[0] : "process");

	return g_strdup_printf("%s, pid %d%s", program, first,
			       options->pids->len > 1 ? ", and others" : "");
}

static int run(const struct options *options)
{
	g_autofree char *title = describe_target(options);
	struct caller caller = caller_find();
	struct profile *profile = profile_new();
	struct capture *capture = NULL;
	struct delivery *delivery = NULL;
	int err = capture_new(options, profile, &capture);

	profile->title = profile_text(profile, title);
	if (!err)
		err = delivery_new(options, caller, &delivery);
	if (!err)
		err = capture_run(capture, caller, delivery);

	bool has_failed = err || delivery_has_failed(delivery);
	int command_status = capture ? capture_exit_status(capture) : -1;

	delivery_free(delivery);
	capture_free(capture);
	profile_free(profile);
	if (command_status > 0)
		return command_status;
	return has_failed ? EXIT_FAILURE : EXIT_SUCCESS;
}

int main(int argc, char **argv)
{
	struct options options;
	int status = EXIT_SUCCESS;

	if (options_parse(argc, argv, &options))
		status = EXIT_USAGE;
	else if (options.action == ACTION_HELP)
		fputs(options_help, stdout);
	else if (options.action == ACTION_VERSION)
		puts("vmprof-bpf " VERSION);
	else
		status = run(&options);
	options_clear(&options);
	return status;
}
