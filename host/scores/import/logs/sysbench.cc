#include <fmt/format.h>

#include <algorithm>
#include <array>
#include <cmath>

#include "common/base/strings.h"
#include "host/scores/import/logs/programs.h"
#include "host/support/text.h"

namespace flame::host::scores::logs {
namespace {

// A line that gives the test away, and the parameter that follows its label, if one does.
struct Sign {
  std::string_view label, probe, parameter;
};
constexpr std::array<Sign, 20> kSigns = {{
    {"prime numbers limit:", "primes", "limit"},
    {"primer numbers limit:", "primes", "limit"},  // As 0.5 spells it.
    {"maximum prime number checked in cpu test:", "primes", "limit"},
    {"doing cpu performance", "primes", ""},
    {"cpu speed:", "primes", ""},
    {"doing thread subsystem", "threads", ""},
    {"doing mutex performance", "mutex", ""},
    {"running memory speed test", "memory", ""},
    {"doing memory operations", "memory", ""},
    {"block size:", "memory", "block_size"},
    {"memory block size:", "memory", "block_size"},
    {"operation:", "memory", "operation"},
    {"memory operations type:", "memory", "operation"},
    {"total operations:", "memory", ""},
    {"extra file open flags:", "fileio", "open_flags"},
    {"block size", "fileio", "block_size"},
    {"file operations:", "fileio", ""},
    {"sql statistics:", "database", ""},
    {"oltp test statistics:", "database", ""},
    {"doing oltp test", "database", ""},
}};

struct FileRate {
  std::string_view label, metric, unit;
};
constexpr std::array<FileRate, 5> kFileRates = {{{"read, mib/s:", "read_mib_per_s", "MiB/s"},
                                                 {"written, mib/s:", "write_mib_per_s", "MiB/s"},
                                                 {"reads/s:", "reads_per_s", "reads/s"},
                                                 {"writes/s:", "writes_per_s", "writes/s"},
                                                 {"fsyncs/s:", "fsyncs_per_s", "fsyncs/s"}}};

enum class Stage : uint8_t { kOther, kCommand, kTitle, kOptions, kSpeed, kEvents };

Stage stage_of(const Line& line) {
  if (const Text rest = line.after("sysbench")) {
    if (starts_with_digit(*rest) && line.after_any({"(using", "multi-threaded"}))
      return Stage::kTitle;
    if (line.after("run")) return Stage::kCommand;
  }
  if (line.after("running the test with following options")) return Stage::kOptions;
  if (line.starts("cpu speed:") == "" || line.starts("file operations:")) return Stage::kSpeed;
  return line.after("total number of events:") ? Stage::kEvents : Stage::kOther;
}

// Versions before 1.0 print "6.4352Gb", in powers of 1024.
double mebibytes(const Line& line, std::string_view text) {
  const std::string word = support::ascii_lower(first_word(text));
  const size_t unit = word.find_first_of("bkmgt");
  if (unit == std::string::npos) line.refuse("an amount has no unit");
  const auto power = static_cast<double>(std::string_view("bkmgt").find(word[unit]));
  return line.value(word) * std::pow(1024, power - 2);
}

class SysbenchRun {
 public:
  static bool recognizes(const Line& line) { return stage_of(line) != Stage::kOther; }
  bool ends_before(const Line& line) const { return stage_of(line) <= stage_; }

  void read(const Line& line) {
    stage_ = std::max(stage_, stage_of(line));
    if (events_) return;
    if (stage_of(line) == Stage::kCommand) read_command(line);
    if (stage_of(line) == Stage::kTitle) {
      score_.program =
          fmt::format("sysbench {}", base::split(line.after("sysbench").value_or(""), " :")[0]);
    }
    if (stage_ == Stage::kCommand) return;
    prepares_ |= line.after_any({"creating files", "removing test files"}).has_value();
    if (line.starts("fatal:")) invalidate(score_, "sysbench reports: " + line.text());
    read_setup(line);
    read_figures(line);
    read_old_file_figures(line);
  }

  void report(const Line& first, Findings& findings) {
    if (stage_ < Stage::kOptions && score_.valid()) {
      if (stage_ == Stage::kTitle && !prepares_)
        findings.warn(first, "sysbench starts, but runs no test");
      return;
    }
    if (score_.probe.empty()) infer_test();
    if (score_.probe.empty() || score_.probe == "database") {
      return findings.warn(first,
                           "left out a sysbench run that is cut off, failed, or not of the "
                           "cpu, threads, mutex, memory or fileio test");
    }
    if (seconds_) set_value(score_.parameters, "seconds", fmt::format("{}", *seconds_));
    if (seconds_ && *seconds_ < 1) score_.notes.emplace_back("The run took under a second.");
    if (score_.probe == "fileio") return report_files(first, findings);
    if (score_.probe == "memory")
      return findings.add(first, score_, "mib_per_s", "MiB/s", mib_per_s_);
    if (!events_per_s_ && events_) events_per_s_ = per_second(*events_);
    findings.add(first, score_, "events_per_s", "events/s", events_per_s_);
  }

 private:
  void read_command(const Line& line) {
    const std::string_view arguments = line.after("sysbench").value_or("");
    set_value(score_.parameters, "arguments", arguments);
    const std::string lower = support::ascii_lower(arguments);
    for (std::string_view word : base::split(lower, " ")) {
      if (word.starts_with("--test=")) word.remove_prefix(word.find('=') + 1);
      if (word == "threads" || word == "mutex") score_.probe = word;
    }
  }

  void read_setup(const Line& line) {
    if (const Text rest = line.starts("number of threads:")) score_.threads = line.threads(*rest);
    for (const Sign& sign : kSigns) {
      const Text rest = line.starts(sign.label);
      if (!rest) continue;
      score_.probe = sign.probe;
      if (!sign.parameter.empty()) set_value(score_.parameters, std::string(sign.parameter), *rest);
      break;
    }
    if (score_.probe != "fileio") return;
    if (const Text rest = line.starts("doing")) set_value(score_.parameters, "mode", *rest);
    if (const Text size = line.before("total file size"))
      set_value(score_.parameters, "total_size", *size);
  }

  void read_figures(const Line& line) {
    if (const Text rest = line.after_any({"mib transferred (", "mb transferred ("})) {
      score_.probe = "memory";
      if (line.after("/sec")) mib_per_s_ = line.value(*rest);
    }
    // In the text's last line, only a decimal point shows that no digits are missing.
    if (line.unterminated() && !line.after(".")) return;
    if (const Text rest = line.after_any({"total time:", "time elapsed:"})) {
      seconds_ = line.value(*rest);
    }
    if (const Text rest = line.after("events per second:")) events_per_s_ = line.value(*rest);
    if (const Text rest = line.after("total number of events:")) {
      events_ = line.value(*rest, Notation::kWhole);
    }
    for (size_t i = 0; i < kFileRates.size(); ++i) {
      if (const Text rest = line.starts(kFileRates[i].label)) file_rates_[i] = line.value(*rest);
    }
  }

  // Totals, in the order of kFileRates.
  void read_old_file_figures(const Line& line) {
    if (line.starts("read") && line.after("written") && line.after("total transferred")) {
      score_.probe = "fileio";
      file_totals_[0] = mebibytes(line, line.after("read").value_or(""));
      file_totals_[1] = mebibytes(line, line.after("written").value_or(""));
    }
    if (const Text rest = line.after("operations performed:"); rest && line.after("other")) {
      // "6000 Read, 4000 Write, 12800 Other = 22800 Total"
      const Words words = line.columns(*rest, 9);
      for (size_t i = 0; i < 3 && !words.empty(); ++i) {
        file_totals_[2 + i] = line.value(words[2 * i], Notation::kWhole);
      }
    }
  }

  // From 0.5 on, these two tests print the same lines.
  void infer_test() {
    if (!events_ || stage_ != Stage::kEvents || score_.program == "sysbench") return;
    score_.probe = *events_ == score_.threads ? "mutex" : "threads";
    score_.notes.push_back(fmt::format(
        "The log does not name its test. Taken for {}, as only mutex runs one event a thread; "
        "include the command line to be sure.",
        score_.probe));
  }

  void report_files(const Line& first, Findings& findings) const {
    bool reported = false;
    for (size_t i = 0; i < kFileRates.size(); ++i) {
      const double rate = file_rates_[i].value_or(per_second(file_totals_[i]));
      if (rate == 0) continue;  // A test that only reads has no rate of writing.
      findings.add(first, score_, kFileRates[i].metric, kFileRates[i].unit, rate);
      reported = true;
    }
    if (!reported) findings.add(first, score_, kFileRates[0].metric, kFileRates[0].unit, {});
    if (reported && !seconds_)
      findings.warn(first, "this sysbench run is cut off; rates may be missing");
  }

  double per_second(double total) const {
    return seconds_ && *seconds_ > 0 ? total / *seconds_ : 0;
  }

  Score score_{.program = "sysbench"};
  Stage stage_ = Stage::kOther;
  bool prepares_ = false;
  std::optional<double> seconds_, events_, events_per_s_, mib_per_s_;
  std::array<std::optional<double>, kFileRates.size()> file_rates_;
  std::array<double, kFileRates.size()> file_totals_{};
};

}  // namespace

void read_sysbench(const Lines& lines, Findings& findings) {
  read_runs<SysbenchRun>(lines, findings);
}

}  // namespace flame::host::scores::logs
