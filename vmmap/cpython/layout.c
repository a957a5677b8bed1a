/*
 * _PyRuntime begins with _Py_DebugOffsets: a group of words for each structure, its size first. The
 * words have no names, and each minor version moves the groups, so their places are listed here.
 * The table is in Include/internal/pycore_runtime.h in 3.13, and pycore_debug_offsets.h in 3.14.
 */
#include "vmmap/cpython/layout.h"

#include <glib.h>

#include "vmmap/base/x86.h"

#define COOKIE "xdebugpy"
#define TABLE_WORDS 96
#define MAX_OFFSET (1 << 20)
#define MAX_ACCESSOR_SIZE 256
/* glibc keeps this many keys in the thread's own block: PTHREAD_KEY_2NDLEVEL_SIZE, nptl/descr.h. */
#define MAX_DIRECT_KEYS 32

enum {
	PYTHON_VERSION = 1,
	IS_FREE_THREADED
};
enum {
	THREAD_INTERPRETER = 3,
	THREAD_FRAME,
	THREAD_ID,
	THREAD_STATUS = 8
};
enum {
	FRAME_PREVIOUS = 1,
	FRAME_CODE,
	FRAME_PC,
	FRAME_OWNER = 5
};
enum {
	CODE_SIZE,
	CODE_FILE,
	CODE_QUALIFIED_NAME = 3,
	CODE_LINES,
	CODE_FIRST_LINE,
	CODE_LOCAL_NAMES = 7,
	CODE_INSTRUCTIONS = 9
};
enum {
	BYTES_LENGTH = 1,
	BYTES_DATA
};
enum {
	TEXT_STATE = 1,
	TEXT_LENGTH,
	TEXT_ASCII_DATA
};
enum {
	GC_COLLECTING = 1
};

static const struct places {
	uint16_t version;
	uint8_t interpreter_gc, thread, frame, code, bytes, text, gc;
} versions[] = {
	{ 0x030d, 10, 19, 28, 34, 64, 67, 71 },
	{ 0x030e, 11, 22, 31, 39, 74, 77, 81 },
};

static const struct places *places_of(uint64_t version)
{
	for (size_t i = 0; i < G_N_ELEMENTS(versions); i++) {
		if (versions[i].version == version >> 16)
			return &versions[i];
	}
	return NULL;
}

bool cpython_knows_version(uint64_t version)
{
	return places_of(version);
}

bool cpython_is_free_threaded(struct target *target, struct span runtime)
{
	uint64_t table[IS_FREE_THREADED + 1];

	return target->read(target, runtime.start, table, sizeof(table)) && table[IS_FREE_THREADED];
}

/* The constant address that an operand stands for, or zero. */
static uint64_t address_in(const ZydisDecodedOperand *operand, uint64_t next,
			   const uint64_t *registers)
{
	if (operand->type == ZYDIS_OPERAND_TYPE_IMMEDIATE)
		return operand->imm.value.u;
	if (operand->type != ZYDIS_OPERAND_TYPE_MEMORY)
		return 0;
	return operand->mem.disp.value +
	       (operand->mem.base == ZYDIS_REGISTER_RIP ? next : registers[operand->mem.base]);
}

/* However it was compiled, the first field of the runtime that the accessor touches is the key. */
static uint64_t find_key(struct target *target, struct span runtime, struct span accessor)
{
	uint64_t registers[ZYDIS_REGISTER_MAX_VALUE + 1] = { 0 };
	uint8_t bytes[MAX_ACCESSOR_SIZE];
	size_t size = MIN(accessor.end - accessor.start, sizeof(bytes));
	struct x86_instruction at;

	if (!target->read(target, accessor.start, bytes, size))
		return 0;
	for (struct x86_code code = { bytes, bytes + size }; x86_take_instruction(&code, &at);) {
		for (int i = 0; i < at.head.operand_count_visible; i++) {
			uint64_t address = address_in(
				&at.operands[i], accessor.start + (code.at - bytes), registers);

			if (address > runtime.start && address < runtime.end)
				return address;
			if (i != 1 || at.operands[0].type != ZYDIS_OPERAND_TYPE_REGISTER)
				continue;
			/* A library has the runtime's address from its global offset table. */
			if (address != runtime.start)
				target->read(target, address, &address, sizeof(address));
			registers[at.operands[0].reg.value] = address;
		}
	}
	return 0;
}

static struct cpython_layout pick(const int32_t *table, const struct places *places)
{
	const int32_t *thread = table + places->thread, *frame = table + places->frame,
		      *code = table + places->code, *text = table + places->text,
		      *bytes = table + places->bytes;

	return (struct cpython_layout){
		.thread = { thread[THREAD_INTERPRETER], thread[THREAD_FRAME], thread[THREAD_ID],
			    thread[THREAD_STATUS] },
		.collecting = table[places->interpreter_gc] + table[places->gc + GC_COLLECTING],
		.frame = { frame[FRAME_PREVIOUS], frame[FRAME_CODE], frame[FRAME_PC],
			   frame[FRAME_OWNER] },
		/*
		 * The table lacks co_version, which lies just before co_localsplusnames in
		 * Include/cpython/code.h.
		 */
		.code = { code[CODE_SIZE], code[CODE_FILE], code[CODE_QUALIFIED_NAME],
			  code[CODE_LINES], code[CODE_FIRST_LINE], code[CODE_LOCAL_NAMES] - 4,
			  code[CODE_INSTRUCTIONS] },
		.text = { text[TEXT_STATE], text[TEXT_LENGTH], text[TEXT_ASCII_DATA] },
		.bytes = { bytes[BYTES_LENGTH], bytes[BYTES_DATA] },
	};
}

int cpython_find_layout(struct target *target, struct span runtime, struct span accessor,
			struct cpython_layout *layout, const char **problem)
{
	/* This is Py_tss_t, of Include/cpython/pythread.h. */
	struct {
		uint32_t is_made, number;
	} key;
	uint64_t words[TABLE_WORDS];
	int32_t table[TABLE_WORDS];

	if (!target->read(target, runtime.start, words, sizeof(words)) ||
	    memcmp(words, COOKIE, sizeof(*words)) != 0 || !places_of(words[PYTHON_VERSION]))
		return fail_because(problem, EAGAIN, "its table of offsets cannot be read");
	for (size_t i = 0; i < TABLE_WORDS; i++)
		table[i] = (int32_t)MIN(words[i], MAX_OFFSET);
	*layout = pick(table, places_of(words[PYTHON_VERSION]));

	if (!target->read(target, find_key(target, runtime, accessor), &key, sizeof(key)) ||
	    key.is_made != 1)
		return fail_because(problem, EAGAIN,
				    "the key of its threads' states was not found");
	if (key.number >= MAX_DIRECT_KEYS)
		return fail_because(problem, EAGAIN,
				    "over 32 thread-specific keys were made before its own");
	layout->thread_key = (int32_t)key.number;
	return 0;
}
