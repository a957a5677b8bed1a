/*
 * Follows the code from the pc on, until some path builds a frame, leaves one, or returns. Looking
 * ahead also serves code that is entered in its middle, or has its frame built by a helper.
 */
#include "vmmap/x86_frame.h"

#include <Zydis/Zydis.h>

#include "vmmap/x86.h"

#define WINDOW_SIZE 8192
#define MAX_INSTRUCTIONS 1024
#define MAX_BRANCHES 64

struct scan {
	ZydisDecoder decoder;
	uint8_t bytes[WINDOW_SIZE];
	bool was_seen[WINDOW_SIZE];
	size_t size, branches[MAX_BRANCHES];
	unsigned branch_count, instructions;
};

static enum vm_frame verdict_of(struct x86_code code, const ZydisDecodedInstruction *instruction)
{
	if (instruction->mnemonic == ZYDIS_MNEMONIC_LEAVE || x86_take(&code, X86_POP_FP))
		return VM_FRAME_SET_UP;
	if (instruction->mnemonic == ZYDIS_MNEMONIC_RET || x86_take(&code, X86_SET_FP) ||
	    x86_take(&code, X86_SET_FP_BY_LOAD))
		return VM_FRAME_ABSENT;
	return VM_FRAME_UNKNOWN;
}

static enum vm_frame follow(struct scan *scan, size_t at)
{
	ZydisDecodedInstruction instruction;

	while (at < scan->size && !scan->was_seen[at] && scan->instructions++ < MAX_INSTRUCTIONS &&
	       ZYAN_SUCCESS(ZydisDecoderDecodeInstruction(&scan->decoder, NULL, scan->bytes + at,
							  scan->size - at, &instruction))) {
		enum vm_frame verdict =
			verdict_of((struct x86_code){ scan->bytes + at, scan->bytes + scan->size },
				   &instruction);
		ZydisMnemonic mnemonic = instruction.mnemonic;

		if (verdict != VM_FRAME_UNKNOWN)
			return verdict;
		scan->was_seen[at] = true;
		at += instruction.length;
		if (mnemonic != ZYDIS_MNEMONIC_CALL && instruction.raw.imm[0].is_relative &&
		    scan->branch_count < MAX_BRANCHES)
			scan->branches[scan->branch_count++] = at + instruction.raw.imm[0].value.s;
		if (mnemonic == ZYDIS_MNEMONIC_JMP || mnemonic == ZYDIS_MNEMONIC_INT3 ||
		    mnemonic == ZYDIS_MNEMONIC_UD2 || mnemonic == ZYDIS_MNEMONIC_HLT)
			break;
	}
	return VM_FRAME_UNKNOWN;
}

enum vm_frame x86_frame_ahead(struct target *target, struct span function, uint64_t pc)
{
	uint64_t start = pc - MIN(pc - function.start, WINDOW_SIZE / 4);
	struct scan scan = { .size = MIN(function.end - start, WINDOW_SIZE),
			     .branches = { pc - start },
			     .branch_count = 1 };
	enum vm_frame verdict = VM_FRAME_UNKNOWN;

	if (!target->read(target, start, scan.bytes, scan.size))
		return VM_FRAME_UNKNOWN;
	ZydisDecoderInit(&scan.decoder, ZYDIS_MACHINE_MODE_LONG_64, ZYDIS_STACK_WIDTH_64);
	while (verdict == VM_FRAME_UNKNOWN && scan.branch_count)
		verdict = follow(&scan, scan.branches[--scan.branch_count]);
	/* Every path jumps away: to a tail call, the next bytecode's handler, or a shared epilogue.
	 */
	return verdict == VM_FRAME_UNKNOWN ? VM_FRAME_IN_DOUBT : verdict;
}
