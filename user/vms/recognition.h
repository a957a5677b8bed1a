/* Asks every adapter about a binary, once for each file however many processes map it. */
#pragma once

#include "user/symbol/binary.h"
#include "vmmap/adapters.h"

/*
 * Returns a bit for each entry of vm_adapters[] whose VM is in the mapping. `code` is the span that
 * is mapped, in the file's own addresses.
 */
uint32_t recognise_vms(struct binary *binary, struct span code);
