#pragma once

namespace flame::agent::heap_library {

// The function that a call would reach, were this library not loaded.
struct Definition {
  void* function = nullptr;  // Null if nothing behind this library defines it.
  const char* file = "";     // The same pointer for all of one file's functions.
  bool is_also_ahead = false;
};

// These are for the program's start, as they take no lock. dlsym would allocate, and a sanitizer
// replaces dl_iterate_phdr by one that cannot be called so early.
Definition find_next(const char* name);
// The loader no longer finds this library's definition, for files that are loaded later.
void withdraw(const char* name);

}  // namespace flame::agent::heap_library
