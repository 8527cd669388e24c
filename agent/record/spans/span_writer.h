#pragma once

#include <cstdint>
#include <map>
#include <set>
#include <string>
#include <string_view>
#include <tuple>
#include <vector>

#include "agent/output/record_writer.h"

namespace flame::agent::spans {

struct Span {
  uint32_t pid = 0;
  uint32_t tid = 0;
  std::string_view name;
  uint64_t start_ns = 0;
  uint64_t duration_ns = 0;
  uint32_t count = 1;
};

// Every span passes through here. In a flood, or while the link is behind, it keeps the slowest,
// and lets one of the others stand for all of its thread, name and length.
class SpanWriter {
 public:
  static constexpr uint64_t kBurst = 50'000;
  static constexpr uint64_t kPerSecond = 10'000;
  static constexpr uint64_t kFlushNs = 250'000'000;
  // These two are for each flush.
  static constexpr size_t kSlowest = 256;
  static constexpr size_t kMostMerged = 2048;
  static constexpr size_t kMostNames = 4096;

  void add(Span span);
  bool is_empty() const { return exact_.empty() && slowest_.empty(); }
  // Call it often. The spans must have ended by the writer's time.
  void flush_if_due(output::RecordWriter& writer);
  // Writes those that it holds one by one.
  void flush_exact(output::RecordWriter& writer);
  // Also says what was merged or dropped.
  void finish(output::RecordWriter& writer);

 private:
  using Kind = std::tuple<uint32_t, uint32_t, const char*, uint32_t>;

  std::string_view intern(std::string_view name);
  void merge(const Span& span);
  void flush_all(output::RecordWriter& writer);

  std::set<std::string, std::less<>> names_;
  std::string_view last_name_;
  std::vector<Span> exact_;
  std::vector<Span> slowest_;  // A heap, with the shortest on top.
  std::map<Kind, Span> merged_;
  uint64_t allowance_ = kBurst;
  uint64_t flushed_ns_ = 0;
  uint64_t total_ = 0;
  uint64_t merged_away_ = 0;
  uint64_t dropped_ = 0;
  bool has_too_many_names_ = false;
};

}  // namespace flame::agent::spans
