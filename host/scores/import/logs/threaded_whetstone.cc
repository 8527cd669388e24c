#include <fmt/format.h>

#include <algorithm>

#include "common/base/strings.h"
#include "host/scores/import/logs/programs.h"
#include "host/support/text.h"

namespace flame::host::scores::logs {
namespace {

constexpr size_t kRowColumns = 10;  // The thread or threads, MWIPS, and the eight modules.

enum class Stage : uint8_t { kOther, kTitle, kHeading, kResult };

Stage stage_of(const Line& line) {
  if (line.after("mp-whetstone benchmark") ||
      (line.after("multithreading") && line.after("precision whetstones"))) {
    return Stage::kTitle;
  }
  if (line.starts("mwips mflops mflops mflops cos exp fixpt if equal")) return Stage::kHeading;
  return line.starts("mwips") && line.after("based") ? Stage::kResult : Stage::kOther;
}

// Roy Longbottom's two versions. One has a row for each thread and then a result. MP-Whetstone has
// a row for each number of threads: "4T 4580.1 ...".
class ThreadedRun {
 public:
  static bool recognizes(const Line& line) { return stage_of(line) != Stage::kOther; }
  bool ends_before(const Line& line) const { return stage_of(line) <= stage_; }

  void read(const Line& line) {
    stage_ = std::max(stage_, stage_of(line));
    if (line.starts("wrong sumcheck") || line.after("wrong result was")) {
      invalidate(score_, "Whetstone reports a wrong answer");
    }
    if (is_complete_) return;
    if (stage_ == Stage::kTitle) return read_setup(line);
    if (stage_ == Stage::kHeading) return read_row(line);
    is_complete_ = true;
    if (!threads_ && rows_ > 0) threads_ = rows_;
    if (threads_) results_.emplace_back(*threads_, line.value(line.starts("mwips").value_or("")));
  }

  void report(const Line& first, Findings& findings) {
    if (results_.empty() && !threads_) {
      return findings.warn(first,
                           "left out a threaded Whetstone run that is cut off, or does not say how "
                           "many threads it had");
    }
    if (results_.empty()) {
      score_.threads = *threads_;
      return findings.add(first, score_, "mwips", "MWIPS", {});
    }
    if (!is_complete_)
      findings.warn(first, "this MP-Whetstone run is cut off; rows may be missing");
    for (const auto& [threads, mwips] : results_) {
      score_.threads = threads;
      findings.add(first, score_, "mwips", "MWIPS", mwips);
    }
  }

 private:
  void read_setup(const Line& line) {
    if (stage_of(line) == Stage::kTitle && line.after("double precision")) {
      set_value(score_.parameters, "precision", "double");
    }
    const Text rest = line.starts("using");
    if (rest && starts_with_digit(*rest) && line.after("threads") && !line.after("and")) {
      threads_ = line.threads(*rest);
    }
  }

  void read_row(const Line& line) {
    is_complete_ = line.starts("overall seconds").has_value();
    const Words words = base::split(line.text(), " ");
    // Wide figures run into each other, so a row may seem to have fewer.
    if (words.size() < 3 || !starts_with_digit(words[0])) return;
    if (words[0] == std::to_string(rows_ + 1)) ++rows_;
    const std::string_view count = words[0].substr(0, words[0].size() - 1);
    if (!support::consists_of(count, "0123456789") ||
        support::ascii_lower(words[0]).back() != 't') {
      return;
    }
    if (words.size() > kRowColumns) line.columns(line.text(), kRowColumns);
    results_.emplace_back(line.threads(count), line.value(words[1]));
  }

  Score score_{.probe = "whetstone",
               .parameters = {{"precision", "single"}},
               .program = "Whetstone (Longbottom, threaded)"};
  Stage stage_ = Stage::kOther;
  std::optional<uint32_t> threads_;
  uint32_t rows_ = 0;
  std::vector<std::pair<uint32_t, double>> results_;  // By threads.
  bool is_complete_ = false;
};

}  // namespace

void read_threaded_whetstone(const Lines& lines, Findings& findings) {
  read_runs<ThreadedRun>(lines, findings);
}

}  // namespace flame::host::scores::logs
