/* Finds the linker's stubs for calls into other files, which have no symbols. */
#pragma once

#include "user/symbol/object.h"

#define PLT_SUFFIX "@plt"

struct plt_stub {
	uint64_t address;
	uint32_t size;
	uint32_t callee;   /* its index among the dynamic symbols */
	uint64_t resolver; /* of the ifunc that it calls, when `callee` is zero */
};

typedef void plt_stub_fn(void *context, const struct plt_stub *stub);

void plt_list_stubs(const struct object *object, plt_stub_fn *report, void *context);
