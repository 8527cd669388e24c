#include <fmt/format.h>

#include <cmath>

#include "common/base/strings.h"
#include "host/scores/import/logs/programs.h"
#include "host/support/text.h"

namespace flame::host::scores::logs {
namespace {

constexpr double kShortestSeconds = 1.99;  // Two, less the rounding of the printed rate.

Text title(const Line& line) {
  return line.after_any({"dhrystone benchmark, version", "dhrystone benchmark version"});
}

Text rate(const Line& line) {
  if (line.after("dhrystones/second")) {
    if (const Text rest = line.after("benchmarks at")) return rest;
  }
  return line.after_any({"dhrystones per second:", "dhrystones_per_second:"});
}

Text dmips(const Line& line) {
  if (const Text rest = line.after_any({"vax mips rating:", "vax mips:"})) return rest;
  return line.starts("dmips:");
}

// Version 1.1's "Dhrystone(1.1) time for 500000 passes = 12".
bool is_old_timing(const Line& line) {
  return line.starts("dhrystone") && line.after("time for") && line.after("passes:");
}

Text run_count(const Line& line) {
  if (!line.after("runs through dhrystone")) return {};
  return line.after_any({"execution starts,", "trying"});
}

class DhrystoneRun {
 public:
  static bool recognizes(const Line& line) {
    return title(line) || rate(line) || dmips(line) || run_count(line) || is_old_timing(line) ||
           line.after_any({"final values of the variables", "for one run through dhrystone:"});
  }

  bool ends_before(const Line& line) const {
    if (dmips(line)) return dmips_.has_value();
    if (rate_ || dmips_) return !rate(line) || rate_.has_value();
    return (title(line) || line.after("execution starts,")) && (runs_ || too_short_);
  }

  void read(const Line& line) {
    if (const Text rest = dmips(line)) dmips_ = line.value(*rest);
    if (rate_) return;
    read_build(line);
    read_length(line);
    read_final_value(line);
    if (const Text rest = rate(line)) {
      rate_ = line.value(*rest);
      // A rate that lost its last digits no longer fits the time printed above it.
      if (line.unterminated() && microseconds_ && *rate_ * (*microseconds_ + 0.1) < 0.5e6) {
        invalidate(score_, std::string(kCutOff));
      }
    }
  }

  void report(const Line& first, Findings& findings) {
    if (too_short_) invalidate(score_, "too short a run: Dhrystone asks for more runs");
    if (runs_) set_value(score_.parameters, "runs", fmt::format("{:.0f}", *runs_));
    if (rate_) {
      set_value(score_.parameters, "dhrystones_per_s", fmt::format("{}", *rate_));
      dmips_ = *rate_ / kDhrystonesPerDmips;
      if (runs_ && *runs_ < *rate_ * kShortestSeconds) {
        invalidate(score_, fmt::format("too short a run: {:.2g} s, where Dhrystone needs 2 s",
                                       *runs_ / *rate_));
      }
    }
    if (runs_ && rate_ && score_.valid()) doubt_whole_seconds(*runs_ / *rate_, first, findings);
    if (score_.program.starts_with("Dhrystone 1")) {
      score_.notes.emplace_back("Version 1.1 lets compilers drop work; it scores higher than 2.1.");
    }
    if (!checked_) score_.notes.emplace_back("The log shows no final values to check.");
    if (checked_) set_value(score_.checks, "final_values", wrong_ ? "wrong" : "correct");
    findings.add(first, score_, "dmips", "DMIPS", dmips_);
  }

 private:
  // Built with -DTIME, it reads a clock of whole seconds, and does not say so.
  static void doubt_whole_seconds(double seconds, const Line& first, Findings& findings) {
    const double whole = std::round(seconds);
    if (whole < 1 || whole >= 10 || std::abs(seconds - whole) > 1e-4) return;
    findings.warn(first,
                  fmt::format("Dhrystone took exactly {} s, as on a clock of whole seconds, so "
                              "its score may be {:.0f}% off; give it more runs",
                              whole, 100 / whole));
  }

  void read_build(const Line& line) {
    if (const Text version = title(line)) {
      for (const std::string_view word : base::split(*version, " ,(")) {
        if (starts_with_digit(word)) {
          score_.program = fmt::format("Dhrystone {}", word);
          break;
        }
      }
    }
    if (line.after("dhrystone(1.1)")) score_.program = "Dhrystone 1.1";
    if (runs_) return;
    if (const Text rest = line.starts("compiler")) score_.compiler = without_colon(*rest);
    if (const Text rest = line.starts("optimisation")) score_.flags = without_colon(*rest);
  }

  void read_length(const Line& line) {
    Text count = run_count(line);
    if (is_old_timing(line)) count = line.after("time for");
    if (starts_with_digit(line.text()) && line.after("seconds") && line.before("runs"))
      count = line.text();
    if (count) {
      runs_ = line.value(*count, Notation::kWhole);
      all_runs_ += *runs_;
      too_short_ = false;  // Version 2.2 tries again with more.
    }
    if (line.after("measured time too small")) too_short_ = true;
    if (const Text rest = line.after("microseconds for one run through dhrystone:")) {
      if (starts_with_digit(*rest)) microseconds_ = line.value(*rest);
    }
  }

  void read_final_value(const Line& line) {
    if (const Text expected = line.after("should be:")) {
      if (!variable_.empty() && !line.unterminated()) {
        check(as_expected(support::ascii_lower(*expected)),
              fmt::format("{}, not {}", variable_, *expected));
      }
      variable_.clear();
    } else if (line.after_any({"glob", "_comp:", "_loc:", "discr:"})) {
      variable_ = line.text();
      if (line.after_any({"o.k.", "wrong"})) check(!line.after("wrong"), variable_);
    }
  }

  bool as_expected(const std::string& expected) const {
    const std::string actual =
        support::ascii_lower(base::trimmed(variable_.substr(variable_.rfind(':') + 1)));
    if (expected.starts_with("(implementation")) return true;
    if (!expected.starts_with("number_of_runs")) return actual == expected;
    // Some variants that try again go on counting.
    return !runs_ || actual == fmt::format("{:.0f}", *runs_ + 10) ||
           actual == fmt::format("{:.0f}", all_runs_ + 10);
  }

  void check(bool correct, const std::string& what) {
    checked_ = true;
    wrong_ |= !correct;
    if (!correct) invalidate(score_, "a final value is wrong: " + what);
  }

  static std::string_view without_colon(std::string_view text) {
    return text.starts_with(':') ? base::trimmed(text.substr(1)) : text;
  }

  Score score_{.probe = "dhrystone", .program = "Dhrystone"};
  std::optional<double> runs_, rate_, dmips_, microseconds_;
  double all_runs_ = 0;
  std::string variable_;  // The line that the next "should be" speaks of.
  bool checked_ = false;
  bool wrong_ = false;
  bool too_short_ = false;
};

}  // namespace

void read_dhrystone(const Lines& lines, Findings& findings) {
  read_runs<DhrystoneRun>(lines, findings);
}

}  // namespace flame::host::scores::logs
