/*
 * walk-case capture PID >CASE   saves a stopped thread's registers, stack and mappings
 * walk-case replay CASE         walks it with the host build, and prints each pc and how it ended
 *
 * Replaying needs no privilege, only the mapped files, so the walker can be stepped in a debugger.
 */
#include <fcntl.h>
#include <stdio.h>
#include <sys/ptrace.h>
#include <sys/user.h>
#include <sys/wait.h>
#include <unistd.h>

#include "bpf/record.h"
#include "user/source/procfs.h"
#include "user/unwind/unwinder.h"

#define RED_ZONE 128

/* The text of /proc/PID/maps follows. */
struct walk_case {
	struct stack_copy copy;
	char pages[MAX_COPIED_PAGES][STACK_PAGE_SIZE];
};

static int capture(pid_t pid)
{
	static struct walk_case saved;
	g_autofree char *path = g_strdup_printf("/proc/%d/maps", pid), *maps = NULL;
	struct user_regs_struct r;

	if (ptrace(PTRACE_SEIZE, pid, NULL, NULL) || waitpid(pid, NULL, __WALL) < 0 ||
	    ptrace(PTRACE_GETREGS, pid, NULL, &r) || !g_file_get_contents(path, &maps, NULL, NULL))
		return EXIT_FAILURE;

	int memory = procfs_open(pid, "mem", O_RDONLY);

	saved.copy = (struct stack_copy){
		.state = {
			.registers = { r.rax, r.rdx, r.rcx, r.rbx, r.rsi, r.rdi, r.rbp, r.rsp, r.r8, r.r9, r.r10, r.r11, r.r12, r.r13, r.r14, r.r15 },
			.pc = r.rip,
			.known_registers = UINT16_MAX,
			.pc_is_exact = true,
		},
		.start = (r.rsp - RED_ZONE) / STACK_PAGE_SIZE * STACK_PAGE_SIZE,
		.pages = MAX_COPIED_PAGES,
	};
	for (unsigned i = 0; i < MAX_COPIED_PAGES; i++) {
		if (pread(memory, saved.pages[i], STACK_PAGE_SIZE,
			  (off_t)saved.copy.start + i * STACK_PAGE_SIZE) > 0)
			saved.copy.readable_pages |= BIT(i);
	}
	fwrite(&saved, sizeof(saved), 1, stdout);
	fputs(maps, stdout);
	return EXIT_SUCCESS;
}

static void walk(const struct walk_case *saved, struct address_space *space)
{
	static struct unwind_rule rules[MAX_RULES];
	static struct rule_row rows[MAX_ROWS];
	struct rule_store *store = rule_store_new((struct rule_tables){ rules, rows, -1 });
	struct profile *profile = profile_new();
	struct code_map no_code_map = { 0 };
	struct code_dump no_dump = { 0 };
	struct live_target live;
	struct sites sites;
	struct unwinder unwinder;
	struct tick tick = {
		.record = &(struct sample_record){ .header.kind = RECORD_SAMPLE },
		.walked.at = &saved->copy.state.pc,
		.walk_end = WALK_WANTS_RULE,
		.copy = &saved->copy,
	};

	live_target_init(&live, space);
	sites_init(&sites, profile, NULL, &live, &no_code_map, &no_dump);
	unwinder_init(&unwinder, store, &sites);
	unwinder_finish(&unwinder, &tick);

	printf("%llx\n", saved->copy.state.pc);
	for (uint32_t i = 0; i < tick.walked.count; i++)
		printf("%llx\n", tick.walked.at[i] & ~WALK_EXACT);
	puts(tick.walk_end == WALK_AT_ROOT ? "root" : "cut");

	unwinder_clear(&unwinder);
	sites_clear(&sites);
	profile_free(profile);
	rule_store_free(store);
}

static int replay(const char *path)
{
	g_autoptr(GPtrArray) no_folders = g_ptr_array_new();
	g_autofree char *bytes = NULL;
	struct identity identity = identity_of(0, 0);
	struct mapping_report mapping = { .time = UINT64_MAX };
	struct binary_cache *binaries;
	struct address_space space;
	size_t size;

	if (!g_file_get_contents(path, &bytes, &size, NULL) || size < sizeof(struct walk_case) ||
	    binary_cache_new(&(struct debug_options){ .folders = no_folders }, &binaries))
		return EXIT_FAILURE;

	g_auto(GStrv) lines = g_strsplit(bytes + sizeof(struct walk_case), "\n", -1);

	address_space_init(&space, &identity, binaries, NULL);
	for (char **line = lines; *line; line++) {
		if (procfs_parse_mapping(*line, &mapping))
			address_space_add(&space, &mapping);
	}
	address_space_open_files(&space);
	walk((struct walk_case *)bytes, &space);
	address_space_clear(&space);
	binary_cache_free(binaries);
	return EXIT_SUCCESS;
}

int main(int argc, char **argv)
{
	if (argc != 3)
		return EXIT_FAILURE;
	return strcmp(argv[1], "capture") ? replay(argv[2])
					  : capture((pid_t)strtol(argv[2], NULL, 10));
}
