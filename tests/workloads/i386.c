/* A 32-bit program with no libc, that carries libvmmap's section as a lure. */
#define KEEP __attribute__((noinline))

static volatile unsigned sink;
static unsigned description[1024] __attribute__((section("vmmap_description"), used)) = { 1 };

KEEP static void frameless(void)
{
	for (int i = 0; i < 1000000; i++)
		sink++;
}

KEEP static void framed(void)
{
	for (volatile int i = 0; i < 1000000;)
		i++;
}

KEEP static void outer(void)
{
	frameless();
	framed();
	sink++;
}

void _start(void)
{
	for (;;)
		outer();
}
