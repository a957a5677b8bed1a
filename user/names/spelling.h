/* Turns a code source's answer into a frame of the profile. */
#pragma once

#include "user/names/code_source.h"
#include "user/vms/vm_set.h"

/* `adapter` is that of the VM whose code it is, or NULL. The caller frees the name. */
char *spell_symbol(const struct vm_adapter *adapter, struct binary *binary, const char *raw);

/*
 * Makes a managed frame with the answer's lines, but does not add it to the profile. Its name is
 * NULL if the code deserves no frame.
 */
struct frame spell_frame(struct profile *profile, const struct vm_set *vms,
			 const struct code_info *info, enum name_form form);
