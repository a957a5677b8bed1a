#pragma once

/* A symbol without its version and, for C++ and Rust, demangled without parameters or hash. */
char *demangle(const char *symbol);
