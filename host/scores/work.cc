#include "host/scores/work.h"

#include <algorithm>

#include "host/scores/metrics.h"

namespace flame {
namespace {

struct WorkSetting {
  std::string_view probe;
  std::string_view name;
  std::string_view usual;  // Goes without saying, and is assumed of a log that does not say.
};

constexpr WorkSetting kWorkSettings[] = {
    {"whetstone", "precision", "double"}, {"linpack", "order", ""},
    {"linpack", "precision", "double"},   {"primes", "limit", "10000"},
    {"threads", "yields", "1000"},        {"threads", "locks", "8"},
    {"mutex", "mutexes", "4096"},         {"mutex", "locks", "50000"},
    {"mutex", "loops", "10000"},          {"memory", "block_size", "1KiB"},
    {"memory", "operation", "write"},     {"memory", "access_mode", "seq"},
    {"memory", "scope", "global"},        {"fileio", "mode", "random r/w test"},
    {"fileio", "block_size", "16KiB"},    {"fileio", "total_size", ""},
    {"fileio", "files", "128"},           {"fileio", "fsync_freq", "100"},
    {"fileio", "open_flags", "(none)"},
};

// Older versions of sysbench spell these "16Kb", "1K" and "0".
std::string usual_spelling(std::string_view name, std::string_view value) {
  if (name == "open_flags" && value == "0") return "(none)";
  const size_t unit = value.find_first_of("KMGT");
  if (!name.ends_with("_size") || unit == std::string_view::npos) return std::string(value);
  return std::string(value.substr(0, unit + 1)) + "iB";
}

// What a probe found out about its surroundings travels only in its notes. Stored results hold
// these words, so the agent must keep them.
bool has_note(const Score& score, std::string_view words) {
  return std::ranges::any_of(
      score.notes, [&](const std::string& note) { return note.find(words) != std::string::npos; });
}

bool is_in_ram(const Score& score) {
  return score.probe == "fileio" && has_note(score, "is in RAM");
}

std::string storage_caveat(const Score& score) {
  if (is_in_ram(score)) return "RAM, not storage";
  if (score.metric.find("read") == std::string::npos) return "";
  if (!score.own_probe) {
    return parameter_of(score, "open_flags") == "directio" ? "" : "may be the page cache";
  }
  const bool at_random =
      !score.metric.starts_with("seq_") && parameter_of(score, "mode").starts_with("random");
  const std::string reads = at_random ? "random reads" : "sequential reads";
  if (has_note(score, reads + " came from the page cache")) return "from the page cache";
  return has_note(score, reads + " may have come") ? "may be the page cache" : "";
}

std::string link_caveat(const Score& score) {
  if (score.metric.starts_with("loopback")) return "";
  if (has_note(score, "are one machine")) return "within one machine";
  return has_note(score, "the link passes through") ? "through a relay" : "";
}

std::string settings_text(const Score& score, bool with_file_sizes) {
  std::string work = is_in_ram(score) ? "in RAM" : "";
  for (const WorkSetting& setting : kWorkSettings) {
    if (setting.probe != score.probe) continue;
    if (!with_file_sizes && (setting.name == "total_size" || setting.name == "files")) continue;
    const std::string value = usual_spelling(setting.name, parameter_of(score, setting.name));
    if (value.empty() || value == setting.usual) continue;
    work += (work.empty() ? "" : ", ") + std::string(setting.name) + " " + value;
  }
  return work;
}

}  // namespace

std::string_view parameter_of(const Score& score, std::string_view name) {
  for (const auto& [key, value] : score.parameters) {
    if (key == name) return value;
  }
  return {};
}

std::string_view metric_key(const Score& score) {
  if (score.probe == "linpack" && score.metric.starts_with("kflops_")) return "kflops";
  return score.metric;
}

std::string work_of(const Score& score) {
  return settings_text(score, true);
}

// Slow storage gets as many files as time allows, which is another number in every run.
bool did_the_same_work(const Score& a, const Score& b) {
  const auto is_cut_short = [](const Score& score) { return has_note(score, "writing was slow"); };
  const bool with_file_sizes =
      !a.own_probe || !b.own_probe || !(is_cut_short(a) || is_cut_short(b));
  return settings_text(a, with_file_sizes) == settings_text(b, with_file_sizes);
}

bool is_superseded(const Score& score, const BoardScores& board) {
  if (score.own_probe || score.valid()) return false;
  return std::ranges::any_of(board.scores, [&](const Score& other) {
    return other.valid() && other.probe == score.probe && other.metric == score.metric;
  });
}

std::string caveat_of(const Score& score) {
  if (score.probe == "fileio") return storage_caveat(score);
  if (score.probe == "network") return link_caveat(score);
  if (score.metric == "mib_per_s" && has_note(score, "the first cache")) return "cache, not RAM";
  if (score.probe == "stream" && has_note(score, "may be of a cache")) return "may be a cache";
  if (score.probe == "whetstone" && !score.own_probe) return "may have lost modules";
  return metric_of(score).approximate ? "approximate" : "";
}

}  // namespace flame
