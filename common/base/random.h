#pragma once

#include <sys/random.h>

#include <cerrno>
#include <cstddef>

namespace flame::base {

// From the kernel's generator. Just after boot this waits until that is seeded.
inline bool fill_random(unsigned char* out, size_t bytes) {
  while (bytes > 0) {
    const ssize_t got = getrandom(out, bytes, 0);
    if (got < 0 && errno == EINTR) continue;
    if (got < 0) return false;
    out += got;
    bytes -= got;
  }
  return true;
}

}  // namespace flame::base
