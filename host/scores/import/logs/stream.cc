#include <fmt/format.h>

#include <algorithm>
#include <array>

#include "common/base/strings.h"
#include "host/scores/import/logs/programs.h"

namespace flame::host::scores::logs {
namespace {

struct Kernel {
  std::string_view metric, label, old_label;
};
constexpr std::array<Kernel, 4> kKernels = {{{"copy", "copy:", "assignment:"},
                                             {"scale", "scale:", "scaling:"},
                                             {"add", "add:", "summing:"},
                                             {"triad", "triad:", "saxpying:"}}};
constexpr double kFewestTicks = 20;

Text row_of(const Kernel& kernel, const Line& line) {
  const Text rest = line.starts(kernel.label);
  return rest ? rest : line.starts(kernel.old_label);
}

enum class Stage : uint8_t { kOther, kTitle, kElement, kHeading, kRows };

Stage stage_of(const Line& line) {
  if (line.after("stream version $")) return Stage::kTitle;
  if (line.after_any({"bytes per array element", "bytes per double precision word"})) {
    return Stage::kElement;
  }
  if (line.after_any({"function best rate mb/s", "function rate (mb/s)"})) return Stage::kHeading;
  // Rows pasted alone: a rate and three times.
  const Words numbers = base::split(row_of(kKernels[0], line).value_or(""), " ");
  return numbers.size() == 4 && std::ranges::all_of(numbers, starts_with_digit) ? Stage::kRows
                                                                                : Stage::kOther;
}

class StreamRun {
 public:
  static bool recognizes(const Line& line) { return stage_of(line) != Stage::kOther; }
  bool ends_before(const Line& line) const { return stage_of(line) <= stage_; }

  void read(const Line& line) {
    stage_ = std::max(stage_, stage_of(line));
    if (stage_ < Stage::kHeading) return read_setup(line);
    if (line.after("failed validation")) {
      invalidate(score_, "STREAM reports: " + line.text());
      set_value(score_.checks, "validation", "failed");
    }
    if (!score_.checks.empty()) return;
    if (line.after("solution validates")) set_value(score_.checks, "validation", "passed");
    for (size_t i = 0; i < kKernels.size(); ++i) {
      const Text rest = row_of(kKernels[i], line);
      if (!rest || rates_[i]) continue;
      if (const Words row = line.columns(*rest, 4); !row.empty()) rates_[i] = line.value(row[0]);
    }
  }

  void report(const Line& first, Findings& findings) {
    if (score_.checks.empty()) {
      score_.notes.emplace_back("The log shows no validation.");
      findings.warn(first, "this STREAM run stops before its validation");
    }
    for (size_t i = 0; i < kKernels.size(); ++i) {
      findings.add(first, score_, kKernels[i].metric, "MB/s", rates_[i]);
    }
  }

 private:
  void read_setup(const Line& line) {
    if (const Text rest = line.after("$revision:")) {
      score_.program = fmt::format("STREAM {}", first_word(*rest));
    }
    if (const Text rest = line.after("array size:")) {
      set_value(score_.parameters, "array_elements",
                fmt::format("{:.0f}", line.value(*rest, Notation::kWhole)));
    }
    if (const Text rest = line.after_any({"threads requested:", "threads counted:"})) {
      score_.threads = line.threads(*rest);
    }
    if (const Text rest = line.starts("(=");
        rest && line.after("clock ticks") && line.value(*rest) < kFewestTicks) {
      invalidate(score_, "too short a run: STREAM needs 20 clock ticks a test; use larger arrays");
    }
  }

  Score score_{.probe = "stream", .program = "STREAM"};
  Stage stage_ = Stage::kOther;
  std::array<std::optional<double>, kKernels.size()> rates_;
};

}  // namespace

void read_stream(const Lines& lines, Findings& findings) {
  read_runs<StreamRun>(lines, findings);
}

}  // namespace flame::host::scores::logs
