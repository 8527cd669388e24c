#include <fmt/format.h>

#include "common/base/strings.h"
#include "host/scores/import/logs/programs.h"

namespace flame::host::scores::logs {
namespace {

bool is_loops(const Line& line) {
  return line.after("loops:") && line.after("duration:");
}
bool is_too_short(const Line& line) {
  return line.after("insufficient duration").has_value();
}
Text netlib_result(const Line& line) {
  return line.after("precision whetstones:");
}
bool is_table_heading(const Line& line) {
  return line.after("loop content result").has_value();
}

bool is_title(const Line& line) {
  return line.after("whetstone") && line.after("precision") && line.after("benchmark") &&
         (line.after_any({"c/c++", "c benchmark"}) || line.starts("whetstone single precision") ||
          line.starts("whetstone double precision"));
}

Text table_result(const Line& line) {
  const Text rest = line.starts("mwips");
  return rest && starts_with_digit(*rest) && !line.after("based") ? rest : Text();
}

// netlib's C version, and Roy Longbottom's with its table of modules.
class WhetstoneRun {
 public:
  static bool recognizes(const Line& line) {
    return is_loops(line) || is_too_short(line) || netlib_result(line) || is_title(line) ||
           is_table_heading(line) || table_result(line);
  }

  bool ends_before(const Line& line) const {
    if (mwips_ || !score_.valid()) return true;
    return has_begun_ && !netlib_result(line) && !table_result(line);
  }

  void read(const Line& line) {
    if (line.starts("wrong answer")) invalidate(score_, "Whetstone reports a wrong answer");
    if (mwips_) return;
    if (is_too_short(line)) invalidate(score_, "too short a run: Whetstone asks for more loops");
    if (recognizes(line)) {
      if (line.after("single")) set_value(score_.parameters, "precision", "single");
      if (line.after("double")) set_value(score_.parameters, "precision", "double");
    }
    read_netlib(line);
    read_table(line);
  }

  void report(const Line& first, Findings& findings) {
    findings.add(first, score_, "mwips", "MWIPS", mwips_);
  }

 private:
  void read_netlib(const Line& line) {
    if (is_loops(line)) {
      has_begun_ = true;
      const double loops = line.value(line.after("loops:").value_or(""), Notation::kWhole);
      set_value(score_.parameters, "loops", fmt::format("{:.0f}", loops));
      if (loops >= 1e6) {
        score_.notes.emplace_back(
            "With so many loops its values become subnormal, which changes the work.");
      }
      read_duration(line, line.after("duration:").value_or(""));
    }
    const Text rest = netlib_result(line);
    if (!rest) return;
    mwips_ = line.value(*rest) / (line.after("kips") ? 1000 : 1);
    if (!line.after_any({"kips", "mips", "mwips"})) invalidate(score_, std::string(kCutOff));
    score_.program = "Whetstone (netlib C)";
    score_.notes.emplace_back(
        "This program discards its results, so an optimizer often removes whole modules and "
        "raises the score.");
  }

  void read_duration(const Line& line, std::string_view text) {
    const double seconds = line.value(text);
    set_value(score_.parameters, "seconds", fmt::format("{}", seconds));
    if (seconds <= 0 || first_word(text).find('.') != std::string_view::npos) return;
    if (seconds < 2) invalidate(score_, "too short a run: one tick of a clock of whole seconds");
    score_.notes.push_back(
        fmt::format("Timed in whole seconds, so uncertain by {:.0f}%.", 100 / seconds));
  }

  void read_table(const Line& line) {
    has_begun_ |= is_table_heading(line);
    const Words words = base::split(line.text(), " ");
    if (has_begun_ && line.starts("n") && words.back() == "0.000") {
      score_.notes.push_back(
          fmt::format("Module {} took no time: the optimizer removed it.", words[0]));
    }
    const Text rest = table_result(line);
    if (!rest) return;
    score_.program = "Whetstone (Longbottom)";
    if (!has_begun_ && words.size() == 2 && !line.unterminated()) {
      mwips_ = line.value(*rest);
    } else if (const Words columns = line.columns(*rest, 2); !columns.empty()) {
      mwips_ = line.value(columns[0]);
      set_value(score_.parameters, "seconds", fmt::format("{}", line.value(columns[1])));
    }
  }

  Score score_{.probe = "whetstone", .program = "Whetstone"};
  std::optional<double> mwips_;
  bool has_begun_ = false;
};

}  // namespace

void read_whetstone(const Lines& lines, Findings& findings) {
  // The threaded version prints each thread's MWIPS below its milliseconds.
  read_runs<WhetstoneRun>(lines, findings, "millisec");
}

}  // namespace flame::host::scores::logs
