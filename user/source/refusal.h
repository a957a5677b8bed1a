/* Works out why the kernel refused, and says so with the remedy. Each returns `err`. */
#pragma once

int explain_refused_program(int err);
int explain_refused_event(int err);
