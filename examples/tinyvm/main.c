/* Usage: tinyvm [ROUNDS]. Describes the VM, and runs a program whose rounds take 100 ms of CPU. */
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <vmmap.h>

#include "vm.h"

#define COUNT(array) (sizeof(array) / sizeof(*(array)))
#define LOG(function) vmmap_log_code(function, sizeof(function), #function)

static const struct instruction fib[] = {
	{ ARGUMENT }, { JUMP_IF_BELOW, 2, 10 },
	{ ARGUMENT }, { PUSH, -1 },
	{ ADD },      { CALL, .function = fib },
	{ ARGUMENT }, { PUSH, -2 },
	{ ADD },      { CALL, .function = fib },
	{ ADD },      { RETURN },
	{ ARGUMENT }, { RETURN },
};
static const struct instruction visit[] = { { PUSH, 12 }, { CALL, .function = fib }, { RETURN } };

static long checksum(struct thread *thread, long count)
{
	volatile unsigned long sum = 0;

	while (count--)
		sum = sum * 31 + count;
	return (long)(sum >> 1);
}

static long for_each(struct thread *thread, long count)
{
	long sum = 0;

	while (count--)
		sum += vm_call(thread, visit, count);
	return sum;
}

static long collect_now(struct thread *thread, long unused)
{
	runtime_collect(thread);
	return 0;
}

static const struct instruction compute[] = { { PUSH, 18 }, { CALL, .function = fib }, { RETURN } };
static const struct instruction build[] = { { PUSH, 100000 }, { ALLOCATE }, { RETURN } };
static const struct instruction tidy[] = { { PUSH },
					   { CALL_NATIVE, .native = collect_now },
					   { RETURN } };
static const struct instruction verify[] = { { PUSH, 50000 },
					     { CALL_NATIVE, .native = checksum },
					     { RETURN } };
static const struct instruction traverse[] = { { PUSH, 10 },
					       { CALL_NATIVE, .native = for_each },
					       { RETURN } };
static const struct instruction spin[] = { { PUSH, 200000 }, { CALL_GENERATED }, { RETURN } };
static const struct instruction one_round[] = {
	{ CALL_FOR, 30, .function = compute },
	{ CALL_FOR, 15, .function = build },
	{ CALL_FOR, 10, .function = tidy },
	{ CALL_FOR, 20, .function = verify },
	{ CALL_FOR, 15, .function = traverse },
	{ CALL_FOR, 10, .function = spin },
	{ PUSH },
	{ RETURN },
};

/* A VM with a foreign function interface would ask dladdr(). */
static int name_native(void *context, const void *address, char *name, size_t size)
{
	static const struct {
		native_fn *function;
		const char *name;
	} natives[] = { { checksum, "Checksum" },
			{ for_each, "ForEach" },
			{ collect_now, "CollectNow" } };

	for (size_t i = 0; i < COUNT(natives); i++) {
		if (address == natives[i].function)
			return snprintf(name, size, "%s", natives[i].name) > 0;
	}
	return 0;
}

static const struct vmmap_vm description = {
	.size = sizeof(description),
	.name = "tinyvm",
	.tag_names = (const char *const[]){ [TAG_BYTECODE] = "Bytecode", [TAG_COLLECT] = "Collect", NULL },
	.tag = VMMAP_FIELD(struct thread, tag),
	.exit_frame = VMMAP_FIELD(struct thread, exit_frame),
	.frames = {
		.innermost = VMMAP_FIELD(struct thread, frame),
		.caller = VMMAP_FIELD(struct frame, caller),
		.pc = VMMAP_FIELD(struct frame, pc),
		.anchor = VMMAP_FIELD(struct frame, anchor),
		.growth = VMMAP_GROWS_UP,
	},
	.name_native = name_native,
};

int main(int argc, char **argv)
{
	static struct thread thread;
	int err = vmmap_describe(&description);

	if (err || (err = LOG(one_round)))
		fprintf(stderr, "tinyvm: profiles will lack names: %s\n", strerror(-err));
	LOG(compute), LOG(build), LOG(tidy), LOG(verify), LOG(traverse), LOG(spin), LOG(visit),
		LOG(fib);
	runtime_start();
	vmmap_set_thread(&thread);
	puts("ready");
	fflush(stdout);

	for (long rounds = argc > 1 ? strtol(argv[1], NULL, 10) : 30; rounds > 0; rounds--)
		vm_call(&thread, one_round, 0);
	return 0;
}
