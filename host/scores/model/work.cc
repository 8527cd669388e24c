#include "host/scores/model/work.h"

#include <algorithm>

#include "host/scores/model/metrics.h"
#include "host/support/words.h"
#include "proto/bench.pb.h"

namespace flame::host::scores {
namespace {

// Older versions of sysbench spell these "16Kb", "1K" and "0".
std::string usual_spelling(std::string_view name, std::string_view value) {
  if (name == "open_flags" && value == "0") return "(none)";
  const size_t unit = value.find_first_of("KMGT");
  if (!name.ends_with("_size") || unit == std::string_view::npos) return std::string(value);
  return std::string(value.substr(0, unit + 1)) + "iB";
}

std::string caveat_text(wire::Caveat caveat) {
  // In the order of wire::Caveat.
  constexpr const char* kTexts[] = {"",
                                    "RAM, not storage",
                                    "from the page cache",
                                    "may be the page cache",
                                    "cache, not RAM",
                                    "may be a cache",
                                    "within one machine",
                                    "through a relay"};
  static_assert(std::size(kTexts) == wire::Caveat_ARRAYSIZE);
  return wire::Caveat_IsValid(caveat) ? kTexts[caveat] : "";
}

// A log does not say what its figures are of, so this goes by how its program works.
std::string log_caveat(const Score& score) {
  // The last level of a board's cache is seldom larger.
  constexpr uint64_t kLargeCacheBytes = 32 << 20;
  if (score.caveat != wire::CAVEAT_NONE) return caveat_text(score.caveat);
  if (is_stream_within(score, kLargeCacheBytes)) return caveat_text(wire::CAVEAT_MAYBE_CACHE);
  if (score.probe == "whetstone") return "may have lost modules";
  const bool is_buffered_read = score.probe == "fileio" && score.metric.starts_with("read") &&
                                parameter_of(score, "open_flags") != "directio";
  return is_buffered_read ? caveat_text(wire::CAVEAT_MAYBE_PAGE_CACHE) : "";
}

std::string settings_text(const Score& score, bool with_file_sizes) {
  std::string work = score.caveat == wire::CAVEAT_RAM_NOT_STORAGE ? "in RAM" : "";
  for (const probes::WorkSetting& setting : probes::kWorkSettings) {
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
  const bool with_file_sizes = !a.own_probe || !b.own_probe || !(a.scaled_down || b.scaled_down);
  return settings_text(a, with_file_sizes) == settings_text(b, with_file_sizes);
}

std::string work_without_file_sizes(const Score& score) {
  return settings_text(score, false);
}

bool differ_in_inlining(const Score& a, const Score& b) {
  if (a.probe != "dhrystone" || a.own_probe == b.own_probe) return false;
  const std::string flags = (a.own_probe ? b : a).flags + " ";
  return flags.find("-fno-inline ") == std::string::npos;
}

bool measures_something_else(const Score& score) {
  constexpr wire::Caveat kCertain[] = {wire::CAVEAT_RAM_NOT_STORAGE, wire::CAVEAT_PAGE_CACHE,
                                       wire::CAVEAT_CACHE_NOT_RAM, wire::CAVEAT_ONE_MACHINE};
  return std::ranges::count(kCertain, score.caveat) > 0;
}

bool is_stream_within(const Score& score, uint64_t bytes) {
  constexpr uint64_t kBytesPerElement = 3 * sizeof(double);  // It has three arrays.
  const auto elements = support::whole_number(parameter_of(score, "array_elements"));
  return elements && *elements <= bytes / kBytesPerElement;
}

bool is_users_build(const Score& score, const BoardScores& board) {
  return !score.own_probe && board.start_unix_s;
}

bool is_superseded(const Score& score, const BoardScores& board) {
  if (score.own_probe || score.valid()) return false;
  return std::ranges::any_of(board.scores, [&](const Score& other) {
    return other.valid() && other.probe == score.probe && other.metric == score.metric;
  });
}

std::string caveat_of(const Score& score) {
  if (!score.own_probe) return log_caveat(score);
  return metric_of(score).approximate ? "approximate" : caveat_text(score.caveat);
}

}  // namespace flame::host::scores
