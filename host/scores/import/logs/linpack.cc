#include <fmt/format.h>

#include <algorithm>
#include <utility>

#include "host/scores/import/logs/programs.h"
#include "host/support/text.h"

namespace flame::host::scores::logs {
namespace {

constexpr double kLargestResidual = 100;  // Normalized. Sound runs give under 10 at these orders.

void read_precision(const Line& line, Score& score) {
  if (line.after("single precision")) set_value(score.parameters, "precision", "single");
  if (line.after("double precision")) set_value(score.parameters, "precision", "double");
}

// False if `text` starts with no residual.
bool check_residual(const Line& line, std::string_view text, Score& score) {
  const std::string word = support::ascii_lower(first_word(text));
  const bool finite = !word.ends_with("nan") && !word.ends_with("inf");
  if (finite && !starts_with_digit(word)) return false;
  set_value(score.checks, "normalized_residual", word);
  if (!finite || line.value(word, Notation::kScientific) > kLargestResidual) {
    invalidate(score, fmt::format("the solution is wrong: its normalized residual is {}", word));
  }
  return true;
}

// netlib's C version. Its residual goes to standard output and the rest to standard error, so
// either may be missing, and with both sent to a file the residual comes last.
class ClassicRun {
 public:
  static bool recognizes(const Line& line) {
    return is_title(line) || is_residual_heading(line) || order(line) || result(line);
  }

  bool ends_before(const Line& line) const {
    if (is_residual_heading(line)) return has_residual_ || titles_since_result_ > 1;
    if (is_title(line)) return kflops_ ? has_residual_ || titles_since_result_ > 0 : has_order_;
    return kflops_ || (order(line) && has_order_);
  }

  void read(const Line& line) {
    if (std::exchange(residual_is_next_, is_residual_heading(line))) {
      has_residual_ |= check_residual(line, line.text(), score_);
    }
    if (kflops_) {
      titles_since_result_ += is_title(line) ? 1 : 0;
      return;
    }
    if (is_title(line) || result(line)) {
      read_precision(line, score_);
      set_value(score_.parameters, "loops", line.after("unrolled") ? "unrolled" : "rolled");
    }
    if (const Text rest = order(line)) {
      has_order_ = true;
      set_value(score_.parameters, "order", fmt::format("{}", line.value(*rest, Notation::kWhole)));
    }
    if (const Text rest = result(line)) {
      kflops_ =
          line.after("mflops") ? 1000 * line.value(*rest) : line.value(*rest, Notation::kWhole);
    }
  }

  void report(const Line& first, Findings& findings) {
    if (!has_residual_) score_.notes.emplace_back("The log shows no residual to check.");
    findings.add(first, score_, "kflops", "KFLOPS", kflops_);
  }

 private:
  static bool is_rolled(const Line& line) {
    return line.after_any({"rolled", "unrolled"}).has_value();
  }
  static bool is_title(const Line& line) {
    return is_rolled(line) && line.after("precision linpack");
  }
  static Text order(const Line& line) { return line.after("reported for matrices of order"); }

  static bool is_residual_heading(const Line& line) {
    return line.after_any({"norm. resid resid machep", "norm resid resid machep"}).has_value();
  }

  static Text result(const Line& line) {
    return is_rolled(line) && line.after_any({"kflops", "mflops"}) ? line.after("precision")
                                                                   : Text();
  }

  Score score_{.probe = "linpack", .program = "Linpack (netlib C)"};
  std::optional<double> kflops_;
  int titles_since_result_ = 0;
  bool has_order_ = false;
  bool has_residual_ = false;
  bool residual_is_next_ = false;
};

// The version that doubles its repetitions until a row of its table takes ten seconds.
class TableRun {
 public:
  static bool recognizes(const Line& line) {
    return is_title(line) || size(line) || is_heading(line);
  }

  bool ends_before(const Line& line) const {
    return kflops_per_unit_ != 0 || (has_size_ && !is_heading(line));
  }

  void read(const Line& line) {
    if (is_title(line)) read_precision(line, score_);
    if (const Text rest = size(line)) {
      has_size_ = true;
      const double array_size = line.value(*rest, Notation::kWhole);
      set_value(score_.parameters, "array_size", fmt::format("{}", array_size));
      // It solves a system of half the size that it prints.
      set_value(score_.parameters, "order", fmt::format("{:.0f}", array_size / 2));
    }
    if (is_heading(line)) kflops_per_unit_ = line.after("mflops") ? 1000 : 1;
    if (kflops_per_unit_ == 0 || !starts_with_digit(line.text()) ||
        std::ranges::count(line.text(), '%') != 3)
      return;
    if (const Words row = line.columns(line.text(), 6); !row.empty()) {
      const double kflops = line.value(row[5]) * kflops_per_unit_;
      if (line.unterminated() && row[5].find('.') == std::string_view::npos) return;
      kflops_ = kflops;
      seconds_ = line.value(row[1]);
    }
  }

  void report(const Line& first, Findings& findings) {
    if (kflops_) set_value(score_.parameters, "seconds", fmt::format("{}", seconds_));
    if (kflops_ && seconds_ < 10) {
      findings.warn(first, "Linpack's table stops before its row of ten seconds; the last is used");
    }
    score_.notes.emplace_back("The mean of rolled and unrolled loops. No residual is checked.");
    findings.add(first, score_, "kflops", "KFLOPS", kflops_);
  }

 private:
  static bool is_title(const Line& line) {
    return line.after("linpack benchmark,") && line.after("precision.");
  }
  static bool is_heading(const Line& line) { return line.after("reps time(s) dgefa").has_value(); }

  static Text size(const Line& line) {
    const Text rest = line.starts("array size");
    return rest && starts_with_digit(*rest) && line.after("x") ? rest : Text();
  }

  Score score_{.probe = "linpack", .program = "Linpack (netlib C, repeating)"};
  std::optional<double> kflops_;
  double seconds_ = 0;
  double kflops_per_unit_ = 0;  // Known from the heading on.
  bool has_size_ = false;
};

// The file that Roy Longbottom's version saves, to which each run adds its summary.
class SummaryRun {
 public:
  static bool recognizes(const Line& line) { return order(line).has_value(); }
  static bool ends_before(const Line& /*line*/) { return true; }

  void read(const Line& line) {
    const bool follows_speed = std::exchange(is_at_speed_, false);
    if (const Text rest = order(line)) {
      read_precision(line, score_);
      set_value(score_.parameters, "order", fmt::format("{}", line.value(*rest, Notation::kWhole)));
      if (line.after_any({"rolled", "unrolled"})) {
        set_value(score_.parameters, "loops", line.after("unrolled") ? "unrolled" : "rolled");
      }
    } else if (!kflops_) {
      read_result(line);
    } else if (follows_speed && line.after("numeric results were as expected")) {
      set_value(score_.checks, "numeric_results", "as expected");
    } else if (const Text residual = line.starts("variable norm. resid non-standard result was")) {
      // Fused multiply-adds change it a little, which is no fault.
      check_residual(line, *residual, score_);
    }
  }

  void report(const Line& first, Findings& findings) {
    if (score_.checks.empty()) score_.notes.emplace_back("The log shows no residual to check.");
    findings.add(first, score_, "kflops", "KFLOPS", kflops_);
  }

 private:
  static Text order(const Line& line) {
    return line.after("linpack") && line.after("precision") ? line.after("benchmark n @") : Text();
  }

  void read_result(const Line& line) {
    // A comma and the date follow.
    if (const Text rest = line.starts("optimisation")) {
      score_.flags = rest->substr(0, rest->rfind(','));
    }
    const Text rest = line.starts("speed:") ? line.starts("speed:") : line.starts("speed");
    if (!rest || !line.after("mflops")) return;
    kflops_ = 1000 * line.value(*rest);
    is_at_speed_ = true;
  }

  Score score_{.probe = "linpack", .program = "Linpack (Longbottom)"};
  std::optional<double> kflops_;
  bool is_at_speed_ = false;
};

}  // namespace

void read_linpack(const Lines& lines, Findings& findings) {
  read_runs<ClassicRun>(lines, findings);
  read_runs<TableRun>(lines, findings);
  read_runs<SummaryRun>(lines, findings);
}

}  // namespace flame::host::scores::logs
