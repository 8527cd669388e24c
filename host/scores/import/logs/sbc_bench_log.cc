#include "host/scores/import/logs/sbc_bench_log.h"

#include <algorithm>

#include "common/base/strings.h"
#include "host/support/host_name.h"
#include "host/support/text.h"
#include "host/support/words.h"

namespace flame::host::scores::logs::sbc {
namespace {

constexpr uint32_t kMaxCpus = 4096;
constexpr size_t kMaxClusters = 256;
constexpr size_t kMaxLogs = 64;
constexpr size_t kMaxSections = 1024;
constexpr double kSteadyRatio = 1.05;

Text title_of(const Line& line) {
  const Text rest = line.starts("sbc-bench v");
  return rest && starts_with_digit(*rest) ? rest : Text();
}

// What follows names the CPUs.
Text pinning_of(const Line& line) {
  if (!line.starts("executing benchmark")) return {};
  return line.after_any({"benchmark on cpu", "threaded on cpu", "threaded on cpus"});
}

// For a part of a log, and for the first versions, which have no title.
bool is_its_own(const Line& line) {
  return pinning_of(line) || line.starts("checking cpufreq opp") ||
         line.starts("executing tinymembench on a") ||
         line.starts("system health while running tinymembench");
}

// "0-cpu3 (Cortex-A55):", "0,3"
std::vector<uint32_t> cpus_of(const Line& line, std::string_view text) {
  std::vector<uint32_t> cpus;
  const std::string list = support::ascii_lower(text.substr(0, text.find_first_of(" (:")));
  for (const std::string_view range : base::split(list, ",")) {
    const Words ends = base::split(range, "-cpu");
    if (ends.empty()) continue;
    const auto first = support::whole_number(ends.front());
    const auto last = support::whole_number(ends.back());
    if (!first || !last || *first > *last || *last >= kMaxCpus || cpus.size() > kMaxCpus) {
      line.refuse("that is no list of CPUs");
    }
    for (auto cpu = static_cast<uint32_t>(*first); cpu <= *last; ++cpu) cpus.push_back(cpu);
  }
  return cpus;
}

// For a RISC-V core that it does not know, it prints the ISA string.
std::string core_of(const Line& line) {
  const std::string_view text = line.text();
  const size_t open = text.find('(');
  const size_t close = text.rfind(')');
  if (open == support::kAbsent || close == support::kAbsent || close < open) return "";
  return line.after("(rv") ? ""
                           : std::string(base::trimmed(text.substr(open + 1, close - open - 1)));
}

// "0.9.6 Radxa ROCK 5A review (Mon, 16 May 2022 07:32:12 +0000)", "0.4 -- Sun, 29 Jul 2018"
std::string model_of(std::string_view title) {
  title.remove_prefix(first_word(title).size());
  title = base::trimmed(title.substr(0, title.rfind('(')));
  for (const std::string_view mode : {" review", " NOTUNING", " extensive", " gb", " pts"}) {
    if (title.ends_with(mode)) title.remove_suffix(mode.size());
  }
  if (title.starts_with("/ ")) title.remove_prefix(2);  // A PC that names only its processor.
  return title.starts_with("--") ? "" : std::string(title);
}

// "1790 (1786.899/1783.937/1782.262)", "407.042/407.032/407.184", "1500 @ 0.8500V/0.8612V"
std::optional<double> measured_mhz(const Line& line, std::string_view text) {
  text = text.substr(0, text.find('@'));
  if (text.empty() || line.unterminated()) return {};
  const size_t open = text.find('(');
  const size_t slash = text.find('/');
  if (slash == support::kAbsent) {
    const double mhz = line.value(text);
    return mhz > 0 ? std::optional(mhz) : std::nullopt;
  }
  // Its own mean counts a reading that was disturbed.
  if (open < slash) text.remove_prefix(open + 1);
  std::vector<double> readings;
  for (const std::string_view reading :
       base::split(text.substr(0, text.find_first_of("()")), "/")) {
    readings.push_back(line.value(reading));
  }
  if (readings.empty()) return {};
  std::ranges::sort(readings);
  const double median = readings[readings.size() / 2];
  if (median <= 0 || readings.back() > kSteadyRatio * median) return {};
  return median;
}

class Reader {
 public:
  explicit Reader(const Line& first) : log_{.first = &first} {}

  void read(const Line& line) {
    if (const Text title = title_of(line)) log_.model = model_of(*title);
    if (line.starts("testing clockspeeds again") || line.starts("testing maximum cpufreq again") ||
        line.starts("system health while running")) {
      log_.last_run_line = std::min(log_.last_run_line, line.number());
    }
    read_system(line);
    read_clocks(line);
    if (!is_past_runs()) return read_section(line);
    read_health(line);
    log_.was_throttled |= line.starts("throttling statistics") || line.after("throttling occured");
    log_.was_busy |= line.after("* too much") && line.after("background activity");
    log_.has_swapped |= line.after("* swapping") && line.after("occured");
  }

  Log take() { return std::move(log_); }

 private:
  bool is_past_runs() const { return log_.last_run_line != SIZE_MAX; }

  // iostat's "Linux 5.10.66 (radxa) 05/16/22 _aarch64_ (8 CPU)"
  void read_system(const Line& line) {
    if (log_.cpu_count != 0 || !line.starts("linux") || !line.after("cpu)")) return;
    const Words words = base::split(line.text(), " ");
    if (words.size() < 7) return;
    const auto count = support::whole_number(words[words.size() - 2].substr(1));
    const std::string_view arch = words[words.size() - 3];
    if (!count || *count > kMaxCpus || arch.size() < 3 || !arch.starts_with('_') ||
        !arch.ends_with('_') || !words[2].starts_with('(') || !words[2].ends_with(')')) {
      return;
    }
    log_.cpu_count = static_cast<uint32_t>(*count);
    log_.kernel_release = words[1];
    log_.hostname = support::given_host_name(words[2].substr(1, words[2].size() - 2));
    log_.arch = support::ascii_lower(arch.substr(1, arch.size() - 2));
  }

  void read_clocks(const Line& line) {
    if (line.starts("checking cpufreq opp")) return choose_cluster(line);
    if (!cluster_) return;
    Cluster& cluster = log_.clusters[*cluster_];
    if (const Text step = line.starts("cpufreq opp:"); step && line.after("measured:")) {
      // Some versions start with the lowest step, and some with the highest.
      const double step_mhz = line.value(*step, Notation::kWhole);
      if (step_mhz < highest_step_mhz_) return;
      highest_step_mhz_ = step_mhz;
      if (!is_past_runs() && step_mhz > 0) cluster.cpufreq_mhz = step_mhz;
    } else if (!line.starts("no cpufreq support")) {
      return;
    }
    // "Measured: 1790", "Measured on cpu1: 2000 MHz"
    std::string_view rest = line.after("measured").value_or("");
    rest.remove_prefix(std::min(rest.find_first_of(":="), rest.size()));
    if (rest.empty()) return;
    log_.has_clock_readings |= !is_past_runs() && !line.unterminated();
    (is_past_runs() ? cluster.loaded_mhz : cluster.measured_mhz) =
        measured_mhz(line, base::trimmed(rest.substr(1)));
  }

  void choose_cluster(const Line& line) {
    highest_step_mhz_ = 0;
    cluster_.reset();
    if (line.unterminated()) return;
    const std::vector<uint32_t> cpus = cpus_of(line, line.after("opp for cpu").value_or(""));
    const auto known = std::ranges::find(log_.clusters, cpus, &Cluster::cpus);
    if (known == log_.clusters.end() && is_past_runs()) return;
    cluster_ = known - log_.clusters.begin();
    if (known != log_.clusters.end()) return;
    if (log_.clusters.size() == kMaxClusters) line.refuse("no board has so many clusters");
    log_.clusters.push_back({cpus, core_of(line)});
  }

  void read_section(const Line& line) {
    log_.has_two_kinds |= line.starts("executing tinymembench on a").has_value();
    const Text cpus = line.unterminated() ? Text() : pinning_of(line);
    if (!line.starts("executing benchmark") && !line.starts("########")) return;
    if (log_.sections.size() == kMaxSections) line.refuse("sbc-bench's log has fewer parts");
    log_.sections.push_back({line.number(), cpus_of(line, cpus.value_or("")), core_of(line)});
  }

  // "1800/1416MHz 6.70 99% ...", whose time of day is gone with the margin.
  void read_health(const Line& line) {
    if (line.starts("system health while running")) {
      table_ = line.after("tinymembench")        ? kTinymembench
               : line.after("7-zip single core") ? kSevenZipOnOne
               : line.after("7-zip multi core")  ? kSevenZipOnAll
                                                 : kOtherProgram;
    }
    if (line.starts("########")) table_.reset();
    const Text clocks = table_ ? line.before("mhz") : Text();
    if (!clocks || !support::consists_of(*clocks, "0123456789/ ")) return;
    std::vector<double>& row = log_.health[*table_].emplace_back();
    for (const std::string_view mhz : base::split(*clocks, "/")) row.push_back(line.value(mhz));
  }

  Log log_;
  std::optional<size_t> cluster_;  // Whose clocks are being checked.
  double highest_step_mhz_ = 0;
  std::optional<Health> table_;
};

}  // namespace

std::vector<Log> read_logs(const Lines& lines) {
  const auto is_title = [](const Line& line) { return title_of(line).has_value(); };
  auto start = std::ranges::find_if(lines, is_title);
  if (std::any_of(lines.begin(), start, is_its_own)) start = lines.begin();
  std::vector<Log> logs;
  while (start != lines.end()) {
    if (logs.size() == kMaxLogs) start->refuse("too many logs of sbc-bench are in one file");
    const auto end = std::find_if(start + 1, lines.end(), is_title);
    Reader reader(*start);
    for (; start != end; ++start) reader.read(*start);
    logs.push_back(reader.take());
    if (end != lines.end())
      logs.back().last_run_line = std::min(logs.back().last_run_line, end->number());
  }
  return logs;
}

}  // namespace flame::host::scores::logs::sbc
