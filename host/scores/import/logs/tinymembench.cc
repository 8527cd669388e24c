#include <fmt/format.h>

#include <algorithm>
#include <array>

#include "host/scores/import/logs/programs.h"

namespace flame::host::scores::logs {
namespace {

// The second label is that of nuumio's fork, which newer versions of sbc-bench run.
struct Bandwidth {
  std::string_view metric, label, fork_label;
};
constexpr std::array<Bandwidth, 2> kBandwidths = {
    {{"memcpy", "standard memcpy:", "libc memcpy copy:"},
     {"memset", "standard memset:", "libc memset fill:"}}};

enum class Stage : uint8_t { kOther, kTitle, kMemcpy, kMemset, kLatency, kHugePageLatency };

Text row_of(const Bandwidth& bandwidth, const Line& line) {
  const Text rest = line.starts(bandwidth.label);
  return rest ? rest : line.starts(bandwidth.fork_label);
}

Stage stage_of(const Line& line) {
  if (line.starts("tinymembench v") && line.after("simple benchmark")) return Stage::kTitle;
  if (row_of(kBandwidths[0], line)) return Stage::kMemcpy;
  if (row_of(kBandwidths[1], line)) return Stage::kMemset;
  if (!line.after("single random read / dual random read")) return Stage::kOther;
  return line.after("madv_hugepage") ? Stage::kHugePageLatency : Stage::kLatency;
}

class TinymembenchRun {
 public:
  static bool recognizes(const Line& line) { return stage_of(line) != Stage::kOther; }
  bool ends_before(const Line& line) const { return stage_of(line) <= stage_; }

  void read(const Line& line) {
    stage_ = std::max(stage_, stage_of(line));
    if (stage_of(line) == Stage::kTitle) {
      has_title_ = true;
      score_.program =
          fmt::format("tinymembench {}", first_word(line.starts("tinymembench v").value_or("")));
    }
    for (size_t i = 0; i < kBandwidths.size(); ++i) {
      // Only the unit shows that no digits are missing.
      const Text rest = row_of(kBandwidths[i], line);
      if (rest && line.after("mb/s")) rates_[i] = line.value(*rest);
    }
    // The first table is without huge pages, which not every kernel has.
    if (stage_ < Stage::kLatency || latency_ns_) return;
    if (const Text rest = line.starts("67108864:"); rest && line.after("ns")) {
      latency_ns_ = line.value(*rest);
      has_huge_pages_ = stage_ == Stage::kHugePageLatency;
    }
  }

  void report(const Line& first, Findings& findings) {
    // Without the title, these are the rows that someone chose to paste.
    for (size_t i = 0; i < kBandwidths.size(); ++i) {
      if (!has_title_ && !rates_[i]) continue;
      Score score = score_;
      if (i == 0) score.notes.emplace_back("A copied byte counts once, and in STREAM twice.");
      findings.add(first, score, kBandwidths[i].metric, "MB/s", rates_[i]);
    }
    if (latency_ns_) {
      score_.notes.push_back(
          fmt::format("What a random read in 64 MiB of {} pages takes beyond the first cache.",
                      has_huge_pages_ ? "huge" : "ordinary"));
      findings.add(first, score_, "latency_ns", "ns", latency_ns_);
    } else if (has_title_ || stage_ >= Stage::kLatency || !(rates_[0] || rates_[1])) {
      findings.warn(first, "this tinymembench run stops before its latency at 64 MiB");
    }
  }

 private:
  Score score_{.probe = "tinymembench", .program = "tinymembench"};
  Stage stage_ = Stage::kOther;
  std::array<std::optional<double>, kBandwidths.size()> rates_;
  std::optional<double> latency_ns_;
  bool has_title_ = false;
  bool has_huge_pages_ = false;
};

}  // namespace

void read_tinymembench(const Lines& lines, Findings& findings) {
  read_runs<TinymembenchRun>(lines, findings);
}

}  // namespace flame::host::scores::logs
