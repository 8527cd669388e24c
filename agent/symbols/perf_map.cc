#include "agent/symbols/perf_map.h"

#include <unistd.h>

#include <array>

#include "agent/os/system.h"
#include "common/base/elf_identity.h"

namespace flame::agent::symbols {
namespace {

constexpr size_t kEntryOverheadBytes = 112;
constexpr std::string_view kByteOrderMark = "\xEF\xBB\xBF";

}  // namespace

void PerfMap::read(int fd, const std::function<uint64_t()>& last_write_ns, bool writer_has_ended,
                   const Changes& changes) {
  if (was_rewritten(fd)) {
    read_bytes_ = 0;
    last_block_.clear();
    unfinished_line_.clear();
  }
  std::array<char, 8192> block;
  while (!is_too_large_) {
    const ssize_t bytes = ::pread(fd, block.data(), block.size(), static_cast<off_t>(read_bytes_));
    if (bytes <= 0) break;
    // Asked earlier, it could miss a line, whose name would then go to the code that it replaced.
    const uint64_t written_ns = last_write_ns();
    read_bytes_ += bytes;
    ever_read_bytes_ += bytes;
    last_block_.assign(block.data(), bytes);
    for (const char letter : last_block_) {
      if (letter == '\n' || letter == '\r') {
        add_line(unfinished_line_, written_ns, changes);
        unfinished_line_.clear();
      } else if (unfinished_line_.size() < kMaxLineBytes) {
        unfinished_line_ += letter;
      }
    }
    is_too_large_ = read_bytes_ > kMaxFileBytes || ever_read_bytes_ > kMaxReadBytes ||
                    held_bytes_ > kMaxHeldBytes;
  }
  if (is_too_large_) return entries_.clear();
  if (writer_has_ended) add_line(unfinished_line_, last_write_ns(), changes);
}

bool PerfMap::was_rewritten(int fd) const {
  std::string now(last_block_.size(), '\0');
  return !base::read_from_fd(fd)(read_bytes_ - now.size(), now.data(), now.size()) ||
         now != last_block_;
}

void PerfMap::add_line(std::string_view line, uint64_t written_ns, const Changes& changes) {
  if (line.starts_with(kByteOrderMark)) line.remove_prefix(kByteOrderMark.size());
  line = line.substr(0, line.find_last_not_of(" \t") + 1);
  const std::optional<uint64_t> start = os::parse_hex(os::take_word(line));
  const std::optional<uint64_t> size = os::parse_hex(os::take_word(line));
  if (!start || !size || *start + *size <= *start || line.empty()) return;

  Entry entry{.start = *start, .end = *start + *size, .name = std::string(line)};
  auto old = entries_.upper_bound(entry.start);
  while (old != entries_.end() && old->second.start < entry.end) {
    const Entry& other = old->second;
    if (other.start == entry.start && other.end == entry.end && other.name == entry.name) return;
    entry.sure_from_ns = written_ns;
    changes.replaced(other);
    held_bytes_ -= other.name.size() + kEntryOverheadBytes;
    old = entries_.erase(old);
  }
  held_bytes_ += entry.name.size() + kEntryOverheadBytes;
  changes.added(entries_[*start + *size] = std::move(entry));
}

PerfMap::Entry* PerfMap::find(uint64_t address) {
  const auto entry = entries_.upper_bound(address);
  return entry != entries_.end() && entry->second.start <= address ? &entry->second : nullptr;
}

}  // namespace flame::agent::symbols
