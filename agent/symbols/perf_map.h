#pragma once

#include <cstdint>
#include <functional>
#include <map>
#include <string>
#include <string_view>

namespace flame::agent::symbols {

// The names in a JIT compiler's perf map, whose lines are "START SIZE name" in hexadecimal.
class PerfMap {
 public:
  struct Entry {
    uint64_t start = 0;
    uint64_t end = 0;
    std::string name;
    // Lines have no timestamps, so one that replaces another is certain only from when it was read.
    uint64_t sure_from_ns = 0;
    bool announced = false;
  };
  struct Changes {
    std::function<void(Entry&)> added;
    std::function<void(const Entry&)> replaced;
  };

  static constexpr uint64_t kMaxFileBytes = 256 << 20;
  // A limit on the total, since a file that is rewritten is read again.
  static constexpr uint64_t kMaxReadBytes = 4 * kMaxFileBytes;
  static constexpr size_t kMaxHeldBytes = 16 << 20;
  static constexpr size_t kMaxLineBytes = 1024;  // The rest of a name is dropped.

  // Reads what was written since the last call. `last_write_ns` gives a time by which all that the
  // file now holds was written. An unterminated last line is held back unless the writer has
  // exited. A rewritten file is read again.
  void read(int fd, const std::function<uint64_t()>& last_write_ns, bool writer_has_ended,
            const Changes& changes);

  // Null where no line covers the address.
  Entry* find(uint64_t address);
  // Whether one of the limits above was reached. From then on it finds nothing, since it would miss
  // replacements.
  bool is_too_large() const { return is_too_large_; }

 private:
  bool was_rewritten(int fd) const;
  void add_line(std::string_view line, uint64_t written_ns, const Changes& changes);

  std::map<uint64_t, Entry> entries_;  // By end; they do not overlap.
  size_t held_bytes_ = 0;
  uint64_t read_bytes_ = 0;
  uint64_t ever_read_bytes_ = 0;
  std::string last_block_;
  std::string unfinished_line_;
  bool is_too_large_ = false;
};

}  // namespace flame::agent::symbols
