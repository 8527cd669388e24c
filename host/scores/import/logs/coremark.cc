#include <fmt/format.h>

#include <algorithm>
#include <array>
#include <cmath>

#include "common/base/strings.h"
#include "host/scores/import/logs/programs.h"
#include "host/support/text.h"

namespace flame::host::scores::logs {
namespace {

struct Crc {
  std::string_view name;
  std::string_view performance;  // What the 2K performance seeds give; crcfinal varies.
};
constexpr std::array<Crc, 5> kCrcs = {{{"seedcrc", "e9f5"},
                                       {"crclist", "e714"},
                                       {"crcmatrix", "1fd7"},
                                       {"crcstate", "8e3a"},
                                       {"crcfinal", ""}}};

// The lines that tell where in its report a run is, in the order printed.
enum class Stage : uint8_t { kOther, kSeeds, kSize, kRate, kSummary };

Stage stage_of(const Line& line) {
  if (line.after("run parameters for coremark")) return Stage::kSeeds;
  if (line.after("coremark size:")) return Stage::kSize;
  if (line.after("iterations/sec:")) return Stage::kRate;
  return line.after("coremark 1.0:") && starts_with_digit(*line.after("coremark 1.0:"))
             ? Stage::kSummary
             : Stage::kOther;
}

class CoremarkRun {
 public:
  static bool recognizes(const Line& line) { return stage_of(line) != Stage::kOther; }
  bool ends_before(const Line& line) const { return stage_of(line) <= stage_; }

  void read(const Line& line) {
    stage_ = std::max(stage_, stage_of(line));
    if (stage_of(line) == Stage::kSummary) read_summary(line);
    if (has_verdict_) return;
    read_figures(line);
    read_crc(line);
    read_verdict(line);
  }

  void report(const Line& first, Findings& findings) {
    if (seconds_ && *seconds_ < 10) {
      invalidate(score_,
                 fmt::format("too short a run: {} s, where CoreMark needs 10 s", *seconds_));
    }
    if (!error_.empty()) invalidate(score_, "CoreMark reports: " + error_);
    if (rate_ && !has_verdict_) invalidate(score_, std::string(kCutBeforeValidation));
    // Ports without floating point print whole seconds and rates.
    if (rate_ && seconds_ && iterations_ &&
        std::abs(*rate_ * *seconds_ - *iterations_) > 0.1 * *iterations_ + *seconds_) {
      invalidate(score_, "the rate does not follow from the iterations and the time");
    }
    if (score_.checks.empty()) score_.notes.emplace_back("The log shows no CRCs to check.");
    findings.add(first, score_, "iterations_per_s", "iterations/s", rate_);
  }

 private:
  void read_figures(const Line& line) {
    if (const Text seeds = line.before("run parameters for coremark");
        seeds && !line.after("2k performance")) {
      invalidate(score_, fmt::format("a {} run: only a 2K performance run gives a score", *seeds));
    }
    if (const Text rest = line.after("iterations/sec:")) rate_ = line.value(*rest);
    if (const Text rest = line.after("total time (secs):")) {
      seconds_ = line.value(*rest);
      set_value(score_.parameters, "seconds", fmt::format("{}", *seconds_));
    }
    if (const Text rest = line.starts("iterations:")) {
      iterations_ = line.value(*rest, Notation::kWhole);
      set_value(score_.parameters, "iterations", first_word(*rest));
    }
    if (const Text rest = line.after("compiler version:")) score_.compiler = *rest;
    if (const Text rest = line.after("compiler flags:")) score_.flags = *rest;
    if (line.starts("parallel") && line.after(":")) score_.threads = line.threads(*line.after(":"));
  }

  void read_crc(const Line& line) {
    for (const auto& [name, expected] : kCrcs) {
      const Text rest = line.after(fmt::format("{}:", name));
      if (!rest || (line.unterminated() && rest->size() < 6)) continue;
      std::string digits = support::ascii_lower(first_word(*rest));
      if (digits.starts_with("0x")) digits.erase(0, 2);
      if (digits.size() > 4 || digits.find_first_not_of("0123456789abcdef") != std::string::npos) {
        line.refuse(fmt::format("{} is not four hex digits", name));
      }
      digits.insert(0, 4 - digits.size(), '0');
      set_value(score_.checks, std::string(name), digits);
      if (expected.empty() || digits == expected) continue;
      invalidate(score_, name == "seedcrc"
                             ? fmt::format("seedcrc {} is not that of a performance run", digits)
                             : fmt::format("{} is {}, not {}", name, digits, expected));
    }
  }

  void read_verdict(const Line& line) {
    const bool failed =
        line.after_any({"errors detected", "cannot validate operation"}).has_value();
    if (error_.empty() && (failed || line.after("error!"))) error_ = line.text();
    has_verdict_ = failed || line.after("correct operation validated");
  }

  // "CoreMark 1.0 : RATE / COMPILER FLAGS / MEMORY / 4:PThreads", printed only by a valid run.
  void read_summary(const Line& line) {
    const std::string_view rest = line.after("coremark 1.0:").value_or("");
    has_verdict_ = true;
    if (rate_ && line.unterminated() && rest.find('/') == std::string_view::npos) return;
    const double rate = line.value(rest);
    if (rate_ && std::abs(rate - *rate_) > 0.01 * rate + 1) {
      invalidate(score_, "the summary line and Iterations/Sec disagree");
    }
    rate_ = rate_.value_or(rate);
    const Words parts = base::split(rest, "/");
    if (parts.size() > 2 && starts_with_digit(parts.back())) {
      const size_t colon = parts.back().find(':');
      if (colon != std::string_view::npos)
        score_.threads = line.threads(parts.back().substr(0, colon));
    }
    if (const size_t start = rest.find("/ ");
        score_.compiler.empty() && start != std::string::npos) {
      std::string_view build = rest.substr(start + 2);
      build = build.substr(0, build.find(" / "));
      const size_t flags = std::min(build.find(" -"), build.size());
      score_.compiler = build.substr(0, flags);
      score_.flags = base::trimmed(build.substr(flags));
    }
  }

  Score score_{.probe = "coremark", .program = "CoreMark 1.0"};
  Stage stage_ = Stage::kOther;
  std::optional<double> rate_, seconds_, iterations_;
  std::string error_;
  bool has_verdict_ = false;
};

}  // namespace

void read_coremark(const Lines& lines, Findings& findings) {
  read_runs<CoremarkRun>(lines, findings);
}

}  // namespace flame::host::scores::logs
