/*
 * The loader sleeps in one epoll_wait. After a batch of ticks it sets a timeout to collect the
 * next; after an empty one it sets none, and has the next tick wake it instead.
 */
#include "user/cli/capture.h"

#include <errno.h>
#include <inttypes.h>
#include <sys/epoll.h>
#include <sys/pidfd.h>
#include <sys/resource.h>
#include <sys/signalfd.h>
#include <unistd.h>

#include "user/capture/preflight.h"
#include "user/clock.h"
#include "user/log.h"
#include "user/merge/timeline.h"

#define NEVER INT64_MAX
#define PROGRESS_INTERVAL SECOND
/* Ctrl-C reaches a launched command too. This is how long it has to act on it. */
#define INTERRUPT_GRACE SECOND

static const int64_t next_batch_after[] = {
	[BATCH_OF_TICKS] = 100 * MILLISECOND,
	[BATCH_OF_STARTING_VM] = 2 * MILLISECOND,
};

struct watched_process {
	pid_t pid;
	int pidfd; /* negative once it has ended */
};

struct capture {
	const struct options *options;
	struct profile *profile;
	struct sampler *sampler;
	struct sideband *sideband;
	struct process_table *processes;
	struct timeline *timeline;

	int epoll_fd, signal_fd;
	sigset_t original_signal_mask;
	struct command command;
	GArray *watched; /* struct watched_process */
	unsigned running;
	bool stop_was_asked, by_terminal;
};

/* What an epoll event is about, unless it is an index into `watched`. */
enum {
	ABOUT_RECORDS = -1,
	ABOUT_SIGNAL = -2
};

static void watch(struct capture *capture, int fd, int about)
{
	struct epoll_event event = { .events = EPOLLIN | EPOLLET, .data.fd = about };

	epoll_ctl(capture->epoll_fd, EPOLL_CTL_ADD, fd, &event);
}

static void take_over_signals(struct capture *capture)
{
	static const int handled[] = { SIGINT, SIGTERM, SIGHUP, SIGCHLD };
	sigset_t signals;

	sigemptyset(&signals);
	for (size_t i = 0; i < G_N_ELEMENTS(handled); i++) {
		struct sigaction inherited;

		sigaction(handled[i], NULL, &inherited);
		if (handled[i] != SIGHUP || inherited.sa_handler != SIG_IGN) /* as under nohup */
			sigaddset(&signals, handled[i]);
	}
	capture->signal_fd = signalfd(-1, &signals, SFD_CLOEXEC | SFD_NONBLOCK);
	watch(capture, capture->signal_fd, ABOUT_SIGNAL);

	/* A closed standard error or a file size limit should fail a write, not lose the profile.
	 */
	sigaddset(&signals, SIGPIPE);
	sigaddset(&signals, SIGXFSZ);
	sigprocmask(SIG_BLOCK, &signals, &capture->original_signal_mask);
}

static bool is_watched(const struct capture *capture, pid_t pid)
{
	for (unsigned i = 0; i < capture->watched->len; i++) {
		if (g_array_index(capture->watched, struct watched_process, i).pid == pid)
			return true;
	}
	return false;
}

static int watch_process(struct capture *capture, pid_t pid_or_thread)
{
	pid_t pid = procfs_process_of(pid_or_thread);

	if (is_watched(capture, pid))
		return 0;

	struct watched_process process = { pid, pid < 0 ? -1 : pidfd_open(pid, 0) };

	if (process.pidfd < 0)
		return log_error(ESRCH, "there is no process %d; find its id with ps or pgrep",
				 pid_or_thread);
	watch(capture, process.pidfd, (int)capture->watched->len);
	g_array_append_val(capture->watched, process);
	capture->running++;
	return 0;
}

/* The profiler keeps each mapped file open. Call after the fork, so the command is unaffected. */
static void raise_descriptor_limit(void)
{
	struct rlimit limit;

	getrlimit(RLIMIT_NOFILE, &limit);
	limit.rlim_cur = limit.rlim_max;
	setrlimit(RLIMIT_NOFILE, &limit);
}

static int open_sources(struct capture *capture)
{
	const struct options *options = capture->options;
	struct sampler_options sampling = {
		.period = capture->profile->period,
		.target_count = options->pids->len,
		.verbose = options->verbose,
	};
	int err = preflight_check(options->frequency, options->allow_unsafe_kernel);

	if (!err)
		err = sampler_new(&sampling, &capture->sampler);
	for (unsigned i = 0; !err && i < options->pids->len; i++)
		err = watch_process(capture, g_array_index(options->pids, pid_t, i));
	return err;
}

int capture_new(const struct options *options, struct profile *profile, struct capture **out)
{
	struct capture *capture = g_new(struct capture, 1);

	*capture = (struct capture){
		.options = options,
		.profile = profile,
		.epoll_fd = epoll_create1(EPOLL_CLOEXEC),
		.command.exit_status = -1,
		.watched = g_array_new(FALSE, FALSE, sizeof(struct watched_process)),
	};
	profile->period = SECOND / options->frequency;
	take_over_signals(capture);

	int err = open_sources(capture);

	if (err)
		capture_free(capture);
	else
		*out = capture;
	return err;
}

void capture_free(struct capture *capture)
{
	if (!capture)
		return;
	timeline_free(capture->timeline);
	process_table_free(capture->processes);
	sideband_free(capture->sideband);
	sampler_free(capture->sampler);
	for (unsigned i = 0; i < capture->watched->len; i++)
		close(g_array_index(capture->watched, struct watched_process, i).pidfd);
	g_array_unref(capture->watched);
	close(capture->signal_fd);
	close(capture->epoll_fd);
	g_free(capture);
}

static int add_process(struct capture *capture, pid_t pid)
{
	int err = process_table_add(capture->processes, pid);

	/* One that has just ended is no failure: its profile is empty. */
	if (err == -EACCES || err == -EPERM)
		return log_error(
			-err, "no permission to read process %d; run vmprof-bpf as root, with sudo",
			pid);
	return capture->options->command ? 0 : sampler_add_target(capture->sampler, pid);
}

/* The side band opens before /proc is read, so that no mapping falls between the two. */
static int start(struct capture *capture, struct caller caller)
{
	char **argv = capture->options->command;
	int err =
		argv ? command_fork(&capture->command, argv, caller, &capture->original_signal_mask)
		     : 0;

	raise_descriptor_limit();
	err = err ?: sideband_new(&capture->sideband);
	if (err)
		return err;
	capture->processes = process_table_new(capture->sampler, capture->profile, argv);
	capture->timeline = timeline_new(capture->sampler, capture->sideband, capture->processes,
					 capture->profile);
	watch(capture, sampler_fd(capture->sampler), ABOUT_RECORDS);
	for (int i = 0, fd; (fd = sideband_fd(capture->sideband, i)) >= 0; i++)
		watch(capture, fd, ABOUT_RECORDS);

	if (argv)
		err = add_process(capture, capture->command.pid);
	for (unsigned i = 0; !err && i < capture->watched->len; i++)
		err = add_process(capture,
				  g_array_index(capture->watched, struct watched_process, i).pid);
	err = err ?: sampler_start(capture->sampler);
	return !err && argv ? command_release(&capture->command) : err;
}

static void read_signals(struct capture *capture)
{
	struct signalfd_siginfo signal;

	while (read(capture->signal_fd, &signal, sizeof(signal)) > 0) {
		if (signal.ssi_signo == SIGCHLD) {
			command_reap(&capture->command);
		} else {
			capture->stop_was_asked = true;
			capture->by_terminal = signal.ssi_code == SI_KERNEL;
		}
	}
}

static void note_end(struct capture *capture, struct watched_process *process)
{
	sampler_remove_target(capture->sampler, process->pid);
	close(process->pidfd);
	process->pidfd = -1;
	capture->running--;
}

static void sleep_until(struct capture *capture, int64_t time)
{
	int64_t milliseconds = (time - clock_now(CLOCK_MONOTONIC)) / MILLISECOND + 1;
	struct epoll_event events[16];
	int count = epoll_wait(capture->epoll_fd, events, G_N_ELEMENTS(events),
			       time == NEVER ? -1 : (int)CLAMP(milliseconds, 0, INT_MAX));

	for (int i = 0; i < count; i++) {
		int about = events[i].data.fd;

		if (about == ABOUT_SIGNAL)
			read_signals(capture);
		else if (about != ABOUT_RECORDS)
			note_end(capture,
				 &g_array_index(capture->watched, struct watched_process, about));
	}
}

static bool target_runs(const struct capture *capture)
{
	return capture->options->command ? capture->command.exit_status < 0 : capture->running > 0;
}

static void show_progress(const struct capture *capture, int64_t elapsed)
{
	g_autofree char *text =
		g_strdup_printf("Sampling: %" PRId64 " s, %" PRIu64 " samples. Ctrl-C stops. ",
				elapsed / SECOND, capture->profile->total);

	log_status(text);
}

static void sample(struct capture *capture, int64_t started)
{
	int64_t deadline =
		capture->options->duration ? started + capture->options->duration : NEVER;
	int64_t next_progress = isatty(STDERR_FILENO) ? started : NEVER;

	while (target_runs(capture) && !capture->stop_was_asked) {
		enum batch batch = timeline_advance(capture->timeline);
		int64_t now = clock_now(CLOCK_MONOTONIC), next_batch = NEVER;

		if (now >= deadline)
			break;
		if (now >= next_progress) {
			show_progress(capture, now - started);
			next_progress =
				now + PROGRESS_INTERVAL - (now - started) % PROGRESS_INTERVAL;
		}
		if (batch == BATCH_EMPTY)
			sampler_signal_next_tick(capture->sampler);
		else
			next_batch = now + next_batch_after[batch];
		sleep_until(capture, MIN(deadline, MIN(next_batch, next_progress)));
	}
	log_status(NULL);
}

static void explain_ending(struct capture *capture)
{
	struct profile *profile = capture->profile;

	if (capture->options->command && capture->by_terminal) {
		int64_t limit = clock_now(CLOCK_MONOTONIC) + INTERRUPT_GRACE;

		while (target_runs(capture) && clock_now(CLOCK_MONOTONIC) < limit)
			sleep_until(capture, limit);
	}
	if (capture->options->command && target_runs(capture))
		profile_say(profile->notes, "The command was left running, as process %d.",
			    capture->command.pid);
	if (!profile->total)
		profile_say(
			profile->notes,
			"No samples: the target was idle, or ran too briefly to meet a tick. Only "
			"CPU time is sampled; put it under load, or raise -F or -d.");
}

int capture_run(struct capture *capture, struct caller caller)
{
	struct profile *profile = capture->profile;
	int err = start(capture, caller);

	if (err)
		return err;

	int64_t started = clock_now(CLOCK_MONOTONIC);

	profile->start_time = clock_now(CLOCK_REALTIME);
	sample(capture, started);
	profile->duration = clock_now(CLOCK_MONOTONIC) - started;
	sampler_stop(capture->sampler);

	timeline_finish(capture->timeline);
	g_clear_pointer(&capture->processes, process_table_free);
	explain_ending(capture);
	return 0;
}

int capture_exit_status(const struct capture *capture)
{
	return capture->command.exit_status;
}
