#pragma once

#include <cstdint>
#include <cstring>
#include <string_view>

#include "common/base/error.h"

namespace flame::base {

// Takes little-endian fields from the front of untrusted bytes. Past their end it gives zeros or,
// if it has an `error`, throws Error with that text.
class ByteReader {
 public:
  explicit ByteReader(std::string_view bytes, const char* error = nullptr)
      : rest_(bytes), error_(error) {}

  std::string_view bytes(uint64_t count, uint64_t bytes_each = 1) {
    uint64_t total = 0;
    if (__builtin_mul_overflow(count, bytes_each, &total) || total > rest_.size()) {
      if (error_ != nullptr) throw Error(error_);
      overran_ = true;
      return rest_ = {};
    }
    const std::string_view taken = rest_.substr(0, total);
    rest_.remove_prefix(taken.size());
    return taken;
  }

  template <typename T>
  T take() {
    T value{};
    const std::string_view taken = bytes(sizeof value);
    if (!taken.empty()) std::memcpy(&value, taken.data(), sizeof value);
    return value;
  }
  uint32_t u32() { return take<uint32_t>(); }
  uint64_t u64() { return take<uint64_t>(); }

  // A string that may be padded with zeros.
  std::string_view text(uint64_t padded_bytes) {
    const std::string_view padded = bytes(padded_bytes);
    return padded.substr(0, padded.find('\0'));
  }
  std::string_view counted_text() { return text(u32()); }
  std::string_view last_text() { return text(rest_.size()); }

  std::string_view rest() const { return rest_; }
  bool overran() const { return overran_; }

 private:
  std::string_view rest_;
  const char* error_;
  bool overran_ = false;
};

}  // namespace flame::base
