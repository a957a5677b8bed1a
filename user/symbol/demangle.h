#pragma once

/* The C++ or Rust name without parameters or hash; a copy of `symbol` if it is neither. */
char *demangle(const char *symbol);
