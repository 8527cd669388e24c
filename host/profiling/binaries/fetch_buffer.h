#pragma once

#include <cstdint>
#include <streambuf>
#include <string>

#include "common/base/error.h"

namespace flame::host::binaries {

// A limit on all that one command fetches from a board, which is held in memory and cached.
inline constexpr uint64_t kMaxFetchedBytes = uint64_t{2} << 30;

// Throws Error as soon as more than `max_bytes` arrive.
class FetchBuffer : public std::streambuf {
 public:
  explicit FetchBuffer(uint64_t max_bytes) : max_bytes_(max_bytes) {}

  std::string take() { return std::move(bytes_); }

 private:
  std::streamsize xsputn(const char* piece, std::streamsize count) override {
    if (bytes_.size() + count > max_bytes_) {
      throw base::Error("more arrived than the " + std::to_string(max_bytes_) + " bytes announced");
    }
    // Only once some arrive, and all at once, since growing would hold two copies.
    if (count > 0) bytes_.reserve(max_bytes_);
    bytes_.append(piece, count);
    return count;
  }

  int_type overflow(int_type code) override {
    const char byte = traits_type::to_char_type(code);
    if (code != traits_type::eof()) xsputn(&byte, 1);
    return traits_type::not_eof(code);
  }

  uint64_t max_bytes_;
  std::string bytes_;
};

}  // namespace flame::host::binaries
