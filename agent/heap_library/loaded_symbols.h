#pragma once

#include <cstdint>

namespace flame::agent::heap_library {

// The function that a call would reach, were this library not loaded.
struct Definition {
  void* function = nullptr;  // Null if nothing behind this library defines it.
  const char* file = "";     // The same pointer for all of one file's functions.
  uint32_t file_index = 0;   // In the order of loading.
  bool is_also_ahead = false;
};

// dlsym would do, but it allocates, and older C libraries keep it in another file.
Definition find_next(const char* name);
uint32_t count_loaded_files();

}  // namespace flame::agent::heap_library
