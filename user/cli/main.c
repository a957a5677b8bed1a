#include <errno.h>

#include "user/base/log.h"
#include "user/cli/help.h"
#include "user/cli/subcommands.h"

static int (*const subcommands[SUBCOMMAND_COUNT])(struct options *options) = {
	[CAPTURE] = run_record, [REPORT] = run_report, [DIFF] = run_diff,
	[TOP] = run_top,	[DOCTOR] = run_doctor,
};

int main(int argc, char **argv)
{
	struct options options;
	int status = EXIT_SUCCESS;

	if (options_parse(argc, argv, &options))
		status = EXIT_USAGE;
	else if (options.wants_help)
		print_help(options.subcommand);
	else if (options.wants_version)
		puts("vmprof-bpf " VERSION);
	else
		status = subcommands[options.subcommand](&options);

	if (!status && !options.piped_format && fflush(stdout)) {
		log_line("cannot write to standard output: %s", strerror(errno));
		status = EXIT_FAILURE;
	}
	options_clear(&options);
	return status;
}
