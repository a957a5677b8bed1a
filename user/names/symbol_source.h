/* The code source for the symbols of a program's ELF files. */
#pragma once

#include "user/names/code_source.h"
#include "user/target/address_space.h"

/* It adds a note to the profile for each file whose names cannot be had. */
struct code_source *symbol_source_new(struct address_space *space, struct profile *profile);
