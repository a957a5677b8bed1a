/* ARM and Thumb functions that call one another, for ever. Two of them are one instruction long. */
#include <unistd.h>

#define ARM __attribute__((noinline, target("arm")))
#define THUMB __attribute__((noinline, target("thumb")))

static volatile unsigned sink;

/* The Thumb loop begins where the function before it ends, and has data after it. */
__asm__(".text; .syntax unified; .thumb; .align 2\n"
	".type before_thumb, %function; before_thumb: nop; bx lr; .size before_thumb, 4\n"
	".type thumb_first, %function; thumb_first: b thumb_first; .size thumb_first, 2\n"
	".align 2; .word 0; .arm\n"
	".type arm_first, %function; arm_first: b arm_first; .size arm_first, 4\n"
	".thumb");
void thumb_first(void);
void arm_first(void);

THUMB static void thumb_leaf(void)
{
	for (int i = 0; i < 100000; i++)
		sink++;
}

ARM static void arm_leaf(void)
{
	for (int i = 0; i < 100000; i++)
		sink--;
}

THUMB static void thumb_caller(void)
{
	thumb_leaf();
	arm_leaf();
	sink++;
}

ARM static void arm_caller(void)
{
	thumb_leaf();
	arm_leaf();
	sink--;
}

int main(int argc, char **argv)
{
	alarm(2);
	if (argv[1][0] == 't')
		thumb_first();
	if (argv[1][0] == 'a')
		arm_first();
	for (;;) {
		thumb_caller();
		arm_caller();
	}
}
