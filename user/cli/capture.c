/*
 * After a batch of ticks the loader sets a timeout to collect the next. After an empty one it sets
 * none, and has the next tick wake it instead.
 */
#include "user/cli/capture.h"

#include <bpf/libbpf.h>
#include <errno.h>
#include <malloc.h>
#include <sys/pidfd.h>
#include <sys/resource.h>
#include <sys/signalfd.h>
#include <unistd.h>

#include "user/base/clock.h"
#include "user/base/log.h"
#include "user/capture/hotplug.h"
#include "user/capture/preflight.h"
#include "user/cli/command.h"
#include "user/cli/events.h"
#include "user/merge/timeline.h"
#include "user/process/procfs.h"

#define PROGRESS_INTERVAL SECOND
/* Ctrl-C reaches a launched command too. This is how long it has to act on it. */
#define INTERRUPT_GRACE SECOND

struct capture {
	const struct options *options;
	const struct capture_client *client;
	struct profile *profile;
	struct events events;
	struct sampler *sampler;
	struct sideband *sideband;
	struct binary_cache *binaries;
	struct line_queue *lines;
	struct process_table *processes;
	struct timeline *timeline;
	int hotplug_fd;

	struct command command;
	GHashTable *listed; /* the pids of those that still run, by pidfd */
	bool stop_was_asked, by_terminal;
	int64_t interval_start;
};

static gboolean has_pid(void *pidfd, void *pid, void *wanted)
{
	return pid == wanted;
}

static int list_process(struct capture *capture, pid_t pid_or_thread)
{
	struct process_status status;
	int err = check_process(pid_or_thread, &status);

	if (err)
		return err;

	int pidfd = pidfd_open(status.pid, 0);

	if (pidfd < 0)
		return log_error(ESRCH, "process %d has just ended; choose another", status.pid);
	if (g_hash_table_find(capture->listed, has_pid, GINT_TO_POINTER(status.pid)))
		return close(pidfd);
	g_hash_table_insert(capture->listed, GINT_TO_POINTER(pidfd), GINT_TO_POINTER(status.pid));
	events_watch(&capture->events, pidfd);
	return sampler_add_target(capture->sampler, status.pid);
}

static void close_pidfd(void *pidfd)
{
	close(GPOINTER_TO_INT(pidfd));
}

static char *describe_command(char **argv)
{
	g_autofree char *program = g_path_get_basename(argv[0]);
	g_autofree char *arguments = g_strjoinv(" ", argv + 1);

	return g_strjoin(" ", program, arguments, NULL);
}

static char *describe_target(const struct options *options)
{
	if (options->sampling.scope == SCOPE_ALL)
		return g_strconcat("All processes on ", g_get_host_name(), NULL);
	if (options->command)
		return describe_command(options->command);

	pid_t first = g_array_index(options->pids, pid_t, 0);
	g_auto(GStrv) argv = procfs_command_line(first);
	g_autofree char *command = argv ? describe_command(argv) : NULL;

	return g_strdup_printf("Process %d%s%s%s", first,
			       options->pids->len > 1 ? " and others" : "", command ? ": " : "",
			       command ?: "");
}

int capture_new(const struct options *options, struct capture **out)
{
	struct capture *capture = g_new(struct capture, 1);
	struct profile *profile = profile_new();
	g_autofree char *title = describe_target(options);

	*capture = (struct capture){
		.options = options,
		.profile = profile,
		.lines = line_queue_new(profile),
		.hotplug_fd = -1,
		.command.exit_status = -1,
		.listed = g_hash_table_new_full(NULL, NULL, close_pidfd, NULL),
	};
	profile->period = (int64_t)options->sampling.period;
	profile->title = profile_text(profile, title);
	profile->shows_inlines = options->shows_inlines;
	events_init(&capture->events);

	int err = check_kernel(options->allow_unsafe_kernel) ?: check_procfs() ?: check_btf();

	err = err ?: check_rate(options->frequency);
	err = err ?: sampler_new(&options->sampling, &capture->sampler);
	for (unsigned i = 0; !err && i < options->pids->len; i++)
		err = list_process(capture, g_array_index(options->pids, pid_t, i));
	if (err)
		capture_free(capture);
	else
		*out = capture;
	return err;
}

static void free_sampling(struct capture *capture)
{
	g_clear_pointer(&capture->timeline, timeline_free);
	g_clear_pointer(&capture->processes, process_table_free);
	g_clear_pointer(&capture->sideband, sideband_free);
	g_clear_pointer(&capture->sampler, sampler_free);
}

void capture_free(struct capture *capture)
{
	if (!capture)
		return;
	free_sampling(capture);
	line_queue_free(capture->lines);
	binary_cache_free(capture->binaries);
	g_hash_table_unref(capture->listed);
	close(capture->hotplug_fd);
	events_clear(&capture->events);
	profile_free(capture->profile);
	g_free(capture);
}

/* The profiler keeps each mapped file open. */
static void raise_descriptor_limit(void)
{
	struct rlimit limit;

	getrlimit(RLIMIT_NOFILE, &limit);
	limit.rlim_cur = limit.rlim_max;
	setrlimit(RLIMIT_NOFILE, &limit);
}

static int follow_cpu(struct capture *capture, int cpu)
{
	int fd = sideband_start_cpu(capture->sideband, cpu);

	if (fd >= 0)
		events_watch(&capture->events, fd);
	return MIN(fd, 0);
}

static int sample_cpu(struct capture *capture, int cpu)
{
	return clocks_start(sampler_clocks(capture->sampler), cpu);
}

/* `only` is a CPU or HOTPLUG_ANY_CPU. One that is offline is no failure. */
static int on_cpus(struct capture *capture, int only, int (*start)(struct capture *, int cpu))
{
	for (int cpu = 0; cpu < libbpf_num_possible_cpus(); cpu++) {
		int err = only == cpu || only == HOTPLUG_ANY_CPU ? start(capture, cpu) : 0;

		if (err && err != -ENODEV)
			return err;
	}
	return 0;
}

static void add_listed(void *pidfd, void *pid, void *processes)
{
	process_table_add(processes, GPOINTER_TO_INT(pid));
}

static int start(struct capture *capture)
{
	const struct options *options = capture->options;
	/* First, so that the command inherits no limit or variable that is set below. */
	int err = options->command
			  ? command_fork(&capture->command, options->command, options->piped_format,
					 &capture->events.original_signal_mask)
			  : 0;

	raise_descriptor_limit();
	err = err ?: binary_cache_new(&options->debug, &capture->binaries);
	if (err)
		return err;
	capture->sideband = sideband_new();
	capture->processes =
		process_table_new((struct process_context){ capture->sampler, capture->binaries,
							    capture->profile, capture->lines },
				  options->sampling.scope);
	capture->timeline = timeline_new(capture->sampler, capture->sideband, capture->processes,
					 capture->profile);
	capture->hotplug_fd = hotplug_open();
	if (capture->hotplug_fd < 0)
		log_line("CPUs that come online later will not be sampled: %s",
			 strerror(-capture->hotplug_fd));
	if (capture->client->attend_terminal)
		events_watch(&capture->events, STDIN_FILENO);
	events_watch(&capture->events, capture->hotplug_fd);
	events_watch(&capture->events, sampler_fd(capture->sampler));

	/* The side band opens before /proc is read, so that no mapping falls between the two. */
	err = on_cpus(capture, HOTPLUG_ANY_CPU, follow_cpu);
	if (err)
		return err;
	g_hash_table_foreach(capture->listed, add_listed, capture->processes);
	if (options->command)
		process_table_add(capture->processes, capture->command.pid);
	err = on_cpus(capture, HOTPLUG_ANY_CPU, sample_cpu);
	if (err || !options->command)
		return err;
	clocks_wait_at_random(sampler_clocks(capture->sampler));
	return command_release(&capture->command);
}

static void attend_terminal(struct capture *capture)
{
	const struct capture_client *client = capture->client;

	capture->stop_was_asked |=
		client->attend_terminal && !client->attend_terminal(client->context);
}

static void read_signals(struct capture *capture)
{
	struct signalfd_siginfo signal;

	while (read(capture->events.signal_fd, &signal, sizeof(signal)) > 0) {
		if (signal.ssi_signo == SIGCHLD) {
			command_reap(&capture->command);
		} else if (signal.ssi_signo == SIGWINCH) {
			attend_terminal(capture);
		} else {
			capture->stop_was_asked = true;
			capture->by_terminal = signal.ssi_code == SI_KERNEL;
		}
	}
}

static void handle(struct capture *capture, int fd)
{
	pid_t ended = GPOINTER_TO_INT(g_hash_table_lookup(capture->listed, GINT_TO_POINTER(fd)));

	if (ended) {
		sampler_remove_target(capture->sampler, ended);
		g_hash_table_remove(capture->listed, GINT_TO_POINTER(fd));
	} else if (fd == capture->events.signal_fd) {
		read_signals(capture);
	} else if (fd == STDIN_FILENO && capture->client->attend_terminal) {
		attend_terminal(capture);
	} else if (fd == capture->hotplug_fd) {
		for (int cpu; hotplug_next(fd, &cpu);) {
			if (!on_cpus(capture, cpu, follow_cpu))
				on_cpus(capture, cpu, sample_cpu);
		}
	}
}

static void sleep_until(struct capture *capture, int64_t time)
{
	int ready[16];
	int count = events_wait(&capture->events, time, ready, G_N_ELEMENTS(ready));

	for (int i = 0; i < count; i++)
		handle(capture, ready[i]);
}

bool capture_target_runs(const struct capture *capture)
{
	if (capture->options->command)
		return capture->command.exit_status < 0;
	return capture->options->sampling.scope == SCOPE_ALL || g_hash_table_size(capture->listed);
}

/* Each tick was counted in the profile as it was read, so none falls between two intervals. */
static void end_interval(struct capture *capture, int64_t now)
{
	struct profile *profile = capture->profile;

	profile->duration = now - capture->interval_start;
	profile->start_time =
		clock_now(CLOCK_REALTIME) - (clock_now(CLOCK_MONOTONIC) - capture->interval_start);
	capture->interval_start = now;
	if (!profile->total && capture->options->sampling.process_name)
		profile_say(
			profile->notes,
			"No samples: no process named %.15s used the CPU. Give the name that `ps -o comm` shows; Dart renames its process.",
			capture->options->sampling.process_name);
	else if (!profile->total)
		profile_say(
			profile->notes,
			"No samples: the target was idle, or ran too briefly to meet a tick. Only "
			"CPU time is sampled; put it under load, or raise -F or -d.");
	profile = profile_detach(profile);
	capture->client->take_profile(capture->client->context, profile,
				      line_queue_detach(capture->lines, profile));
}

static int64_t next_multiple(int64_t origin, int64_t step, int64_t now)
{
	return now + step - (now - origin) % step;
}

static void sample(struct capture *capture)
{
	const struct capture_client *client = capture->client;
	const struct options *options = capture->options;
	int64_t started = capture->interval_start = clock_now(CLOCK_MONOTONIC);
	int64_t deadline = options->duration ? started + options->duration : NEVER;
	int64_t next_interval = options->interval ? started + options->interval : NEVER;
	int64_t next_progress = client->show_progress ? started : NEVER;

	while (capture_target_runs(capture) && !capture->stop_was_asked) {
		int64_t pause = timeline_advance(capture->timeline),
			now = clock_now(CLOCK_MONOTONIC);

		if (now >= deadline)
			break;
		if (now >= next_interval) {
			timeline_close_interval(capture->timeline);
			process_table_close_interval(capture->processes);
			end_interval(capture, now);
			malloc_trim(0);
			next_interval = next_multiple(started, options->interval, now);
		}
		if (now >= next_progress) {
			client->show_progress(client->context, capture->profile, now - started);
			next_progress = next_multiple(started, PROGRESS_INTERVAL, now);
		}
		sleep_until(capture, MIN(MIN(deadline, next_interval),
					 MIN(pause ? now + pause : NEVER, next_progress)));
	}
}

static void account_for_command(struct capture *capture)
{
	int64_t limit = clock_now(CLOCK_MONOTONIC) + INTERRUPT_GRACE;

	while (capture->by_terminal && capture_target_runs(capture) &&
	       clock_now(CLOCK_MONOTONIC) < limit)
		sleep_until(capture, limit);
	if (capture_target_runs(capture))
		profile_say(capture->profile->notes, "The command was left running, as process %d.",
			    capture->command.pid);
}

int capture_run(struct capture *capture, const struct capture_client *client)
{
	capture->client = client;

	int err = start(capture);

	if (err)
		return err;
	sample(capture);

	int64_t stopped = clock_now(CLOCK_MONOTONIC);

	clocks_stop(sampler_clocks(capture->sampler));
	timeline_advance(capture->timeline);
	timeline_close_interval(capture->timeline);
	if (capture->options->command)
		account_for_command(capture);
	/* Reading DWARF is the peak of memory, so all else goes first. */
	free_sampling(capture);
	malloc_trim(0);
	end_interval(capture, stopped);
	return 0;
}

int capture_exit_status(const struct capture *capture)
{
	return capture->command.exit_status;
}
