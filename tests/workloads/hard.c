/*
 * Usage: hard PLACE MILLISECONDS. Spends its time where stacks are hard to walk, and ends by
 * SIGPROF. Build with -O2 and no frame pointers.
 */
#ifndef _GNU_SOURCE
#define _GNU_SOURCE
#endif
#include <alloca.h>
#include <pthread.h>
#include <signal.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/mman.h>
#include <sys/time.h>
#include <time.h>
#include <ucontext.h>
#include <unistd.h>

#ifdef __clang__
#define KEEP __attribute__((noinline, used))
#else
#define KEEP __attribute__((noipa, used))
#endif
#define PAGE 4096

static volatile long sink;
static volatile int forever = 1;

KEEP static void spin(void)
{
	while (forever)
		sink++;
}

/* Nearly all of it is prologue and epilogue. */
KEEP static void saves_everything(void)
{
	__asm__ volatile("xor %%ebp, %%ebp; xor %%ebx, %%ebx" ::
				 : "rbx", "rbp", "r12", "r13", "r14", "r15");
}

KEEP static void with_alloca(long size)
{
	*(volatile char *)alloca(size) = 0;
	saves_everything();
	sink++;
}

KEEP static void prologues(void)
{
	while (forever)
		with_alloca(sink % 64 + 1);
}

/* Both together make gcc keep the CFA in memory. */
KEEP static void with_realigned_stack(long size)
{
	_Alignas(256) volatile char aligned[256];

	aligned[0] = 0;

	aligned[size] = *(volatile char *)alloca(size) = 0;
	with_alloca(size);
	sink += aligned[0];
}

KEEP static void realigned(void)
{
	while (forever)
		with_realigned_stack(sink & 63 ?: 1);
}

KEEP static void plt(void)
{
	while (forever)
		sink += getpagesize();
}

KEEP static void vdso(void)
{
	for (struct timespec now; forever;)
		clock_gettime(CLOCK_MONOTONIC, &now);
}

KEEP static void system_call(void)
{
	while (forever)
		sink += getppid();
}

KEEP static void libc_assembly(void)
{
	static char from[1 << 16], to[1 << 16];

	memset(from, 'x', sizeof(from) - 1);
	while (forever)
		sink += (long)strlen(memmove(to, from, sizeof(to) - (sink & 1)));
}

KEEP static void handler(int signal)
{
	spin();
	sink++;
}

static void interrupt(int flags)
{
	sigaction(SIGALRM, &(struct sigaction){ .sa_handler = handler, .sa_flags = flags }, NULL);
	ualarm(200, 0);
}

KEEP static void in_handler(void)
{
	interrupt(0);
	while (forever)
		sink++;
}

KEEP static void on_other_stack(void)
{
	static char stack[1 << 16];

	sigaltstack(&(stack_t){ .ss_sp = stack, .ss_size = sizeof(stack) }, NULL);
	interrupt(SA_ONSTACK);
	while (forever)
		sink++;
}

KEEP _Noreturn static void never_returns(void)
{
	for (;;)
		sink++;
}

KEEP static void last_call(void)
{
	never_returns();
}

KEEP static void *thread_main(void *unused)
{
	spin();
	return NULL;
}

KEEP static void thread(void)
{
	pthread_t thread;

	pthread_create(&thread, NULL, thread_main, NULL);
	pthread_join(thread, NULL);
}

KEEP static void descend(int depth) // NOLINT(misc-no-recursion)
{
	if (depth)
		descend(depth - 1);
	else
		spin();
	sink++;
}

KEEP static void deep(void)
{
	descend(1024);
	sink++;
}

KEEP static void spin_with_return_address(void *forged)
{
	((void *volatile *)__builtin_frame_address(0))[1] = forged;
	spin();
	sink++;
}

KEEP static void smashed_with_text(void)
{
	spin_with_return_address((void *)0x4141414141414141);
	sink++;
}

KEEP static void smashed_with_code(void)
{
	spin_with_return_address((char *)saves_everything + 1);
	sink++;
}

KEEP static void spin_without_page(char *page)
{
	madvise(page, PAGE, MADV_DONTNEED);
	spin();
	sink++;
}

KEEP static void not_resident(void)
{
	char *slot = (char *)__builtin_frame_address(0) + 8;
	volatile char distance[2 * PAGE];

	distance[0] = 0;
	spin_without_page(slot - (unsigned long)slot % PAGE);
	sink += distance[0];
}

#define ASSEMBLY(name, body)                                                                       \
	void name(void);                                                                           \
	__asm__(".text; .type " #name ", @function; " #name ": " body "; .size " #name             \
		", . - " #name)
#define PUSH_AND_COUNT                                                                                  \
	"push %rbx; push %rbp; sub $256, %rsp; xor %ebp, %ebp; mov $1000, %ebx; 1: .fill 20, 1, 0x90; " \
	"dec %ebx; jnz 1b; add $256, %rsp; pop %rbp; pop %rbx; ret"

ASSEMBLY(pushes_in_silence, ".cfi_startproc; " PUSH_AND_COUNT "; .cfi_endproc");
ASSEMBLY(pushes_undescribed, PUSH_AND_COUNT);
ASSEMBLY(without_unwind_data, "xor %ebp, %ebp; and $-64, %rsp; 1: jmp 1b");

KEEP static void misdescribed(void)
{
	while (forever)
		pushes_in_silence();
}

KEEP static void undescribed(void)
{
	while (forever)
		pushes_undescribed();
}

KEEP static void coroutine_main(void)
{
	spin();
	sink++;
}

KEEP static void coroutine(void)
{
	static char stack[65536];
	ucontext_t context;

	getcontext(&context);
	context.uc_stack = (stack_t){ .ss_sp = stack, .ss_size = sizeof(stack) };
	makecontext(&context, coroutine_main, 0);
	setcontext(&context);
}

static const struct {
	const char *name;
	void (*go)(void);
} places[] = {
	{ "prologues", prologues },
	{ "realigned", realigned },
	{ "plt", plt },
	{ "vdso", vdso },
	{ "system_call", system_call },
	{ "libc_assembly", libc_assembly },
	{ "in_handler", in_handler },
	{ "on_other_stack", on_other_stack },
	{ "last_call", last_call },
	{ "thread", thread },
	{ "coroutine", coroutine },
	{ "deep", deep },
	{ "misdescribed", misdescribed },
	{ "undescribed", undescribed },
	{ "smashed_with_text", smashed_with_text },
	{ "smashed_with_code", smashed_with_code },
	{ "not_resident", not_resident },
	{ "without_unwind_data", without_unwind_data },
};

int main(int argc, char **argv)
{
	long milliseconds = strtol(argv[2], NULL, 10);
	/* Reading the arguments through /proc would bring their page back. */
	volatile char distance[2 * PAGE];

	distance[0] = 0;
	setitimer(ITIMER_PROF,
		  &(struct itimerval){
			  .it_value = { milliseconds / 1000, milliseconds % 1000 * 1000 } },
		  NULL);
	puts("ready");
	fflush(stdout);
	for (size_t i = 0; i < sizeof(places) / sizeof(*places); i++) {
		if (!strcmp(argv[1], places[i].name))
			places[i].go();
	}
	return 2 + distance[0];
}
