#include <stdio.h>

#include "user/cli/capture.h"
#include "user/log.h"
#include "user/output/output_file.h"
#include "user/output/summary.h"
#include "user/process/procfs.h"
#include "user/profile/text.h"

#define VERSION "0.1.0"
#define EXIT_USAGE 2

static void free_file(void *file)
{
	output_file_free(file);
}

static int add_file(GPtrArray *files, const char *path, struct caller caller)
{
	struct output_file *file;
	int err = output_file_new(path, caller.user, caller.group, &file);

	if (!err)
		g_ptr_array_add(files, file);
	return err;
}

static int write_file(const struct output_file *file, const struct profile *profile)
{
	g_autofree char *path = text_printable(output_file_path(file));
	int err = output_file_write(file, profile);

	if (!err)
		fprintf(stderr, "Wrote %s\n", path);
	return err;
}

static int write_files(GPtrArray *files, const struct profile *profile, struct caller caller)
{
	unsigned failures = 0;

	for (unsigned i = 0; i < files->len; i++)
		failures += write_file(files->pdata[i], profile) != 0;

	/* A capture may be hard to repeat, so it is not given up without trying elsewhere. */
	if (failures == files->len) {
		g_autofree char *spare = time_stamped_path(g_get_tmp_dir(), ".pb.gz");

		if (!add_file(files, spare, caller))
			write_file(files->pdata[failures], profile);
	}
	return failures ? -EIO : 0;
}

static char *describe_target(const struct options *options)
{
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
	g_autoptr(GPtrArray) files = g_ptr_array_new_with_free_func(free_file);
	g_autofree char *title = describe_target(options);
	struct caller caller = caller_find();
	struct profile *profile = profile_new();
	struct capture *capture = NULL;
	int err = capture_new(options, profile, &capture);

	profile->title = profile_text(profile, title);
	for (unsigned i = 0; !err && i < options->outputs->len; i++)
		err = add_file(files, options->outputs->pdata[i], caller);
	if (!err)
		err = capture_run(capture, caller);
	if (!err) {
		write_summary(profile, stderr);
		err = write_files(files, profile, caller);
	}

	int command_status = capture ? capture_exit_status(capture) : -1;

	capture_free(capture);
	profile_free(profile);
	if (command_status > 0)
		return command_status;
	return err ? EXIT_FAILURE : EXIT_SUCCESS;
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
