/* Usage: floor PROGRAM HZ FIRST_PID LAST_PID. Runs a program of floor.bpf.c until it is ended. */
#include <err.h>
#include <linux/perf_event.h>
#include <poll.h>
#include <sys/syscall.h>
#include <unistd.h>

#include "floor.skel.h"

static void attach(const struct bpf_program *program, unsigned long rate, int cpu)
{
	struct perf_event_attr clock = {
		.size = sizeof(clock),
		.type = PERF_TYPE_SOFTWARE,
		.config = PERF_COUNT_SW_CPU_CLOCK,
		.sample_period = 1000000000 / rate,
		.exclude_idle = true,
		.disabled = true,
	};
	int fd = (int)syscall(SYS_perf_event_open, &clock, -1, cpu, -1, 0);

	if (fd < 0 ? errno != ENODEV : !bpf_program__attach_perf_event(program, fd))
		err(EXIT_FAILURE, "CPU %d", cpu);
}

int main(int argc, char **argv)
{
	struct floor_bpf *bpf = floor_bpf__open();

	if (argc != 5 || !bpf)
		errx(EXIT_FAILURE, "usage: floor PROGRAM HZ FIRST_PID LAST_PID");
	bpf->rodata->first_pid = strtoul(argv[3], NULL, 10);
	bpf->rodata->last_pid = strtoul(argv[4], NULL, 10);
	if (floor_bpf__load(bpf))
		err(EXIT_FAILURE, "cannot load");
	for (int cpu = 0; cpu < libbpf_num_possible_cpus(); cpu++)
		attach(bpf_object__find_program_by_name(bpf->obj, argv[1]),
		       strtoul(argv[2], NULL, 10), cpu);
	return poll(NULL, 0, -1);
}
