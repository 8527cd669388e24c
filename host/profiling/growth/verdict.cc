#include "host/profiling/growth/verdict.h"

#include <fmt/format.h>

#include <algorithm>
#include <map>

#include "host/profiling/growth/trend.h"
#include "host/support/text.h"
#include "host/support/units.h"

namespace flame::host::growth {
namespace {

constexpr size_t kProcessesNamed = 3;
// A cache can take this long to fill, and nobody would wonder.
constexpr double kBriefRunSeconds = 60;

using Sites = std::vector<const Site*>;

// A site counts once for the runs of its program that follow one another, as after a restart or in
// the pieces of one recording.
Sites sites_with(const Growth& growth, Trend trend) {
  Sites sites;
  std::map<std::pair<std::string, std::string>, const Process*> first_runs;
  for (const Site& site : growth.sites) {
    if (site.trend != trend) continue;
    const Process& run = growth.processes[site.process];
    const Process& first = *first_runs.try_emplace({label_of(site), run.name}, &run).first->second;
    if (&first == &run || (first.start_ns < run.end_ns && run.start_ns < first.end_ns))
      sites.push_back(&site);
  }
  return sites;
}

std::string process_text(const Process& process) {
  return fmt::format("{} ({})", process.name, process.pid);
}

std::string site_text(const Growth& growth, const Site& site) {
  return label_of(site) +
         (growth.processes.size() > 1 ? " in " + process_text(growth.processes[site.process]) : "");
}

std::string others_text(size_t count) {
  return fmt::format("{} other site{}", support::grouped(count), count == 1 ? "" : "s");
}

// "cache_put (leaky.cc:7) and 2 other sites"
std::string first_and_others(const Growth& growth, const Sites& sites) {
  return site_text(growth, *sites.front()) +
         (sites.size() > 1 ? " and " + others_text(sites.size() - 1) : "");
}

std::string live_text(const Sites& sites) {
  double bytes = 0;
  for (const Site* site : sites) bytes += static_cast<double>(site->live_bytes);
  return support::size_text(bytes);
}

void tell_of_leaks(const Growth& growth, const Sites& growing, double seconds,
                   std::vector<std::string>& sentences) {
  const Site& first = *growing.front();
  const bool was_freed = first.grows_until_exit();
  sentences.push_back(fmt::format("{} {}: it grows steadily, by {} an hour{}.",
                                  site_text(growth, first),
                                  was_freed ? "keeps ever more memory" : "looks like a leak",
                                  support::size_text(first.bytes_per_hour),
                                  was_freed ? ", and frees it only as the program exits" : ""));
  if (growing.size() > 1) {
    double rest = 0;
    for (const Site* site : growing) rest += site == &first ? 0 : site->bytes_per_hour;
    sentences.push_back(fmt::format("{} grow{} too, by {} an hour.",
                                    others_text(growing.size() - 1), growing.size() == 2 ? "s" : "",
                                    support::size_text(rest)));
  }
  if (seconds < kBriefRunSeconds) {
    sentences.push_back(fmt::format("A cache that takes more than {} to fill would look the same.",
                                    support::span_text(seconds)));
  }
}

std::vector<std::string> other_memory_sentences(const Growth& growth) {
  std::vector<std::string> sentences;
  std::vector<const Process*> grown;
  for (const Process& process : growth.processes) {
    if (process.other_bytes_per_hour > 0) grown.push_back(&process);
  }
  std::ranges::stable_sort(grown, std::greater(), &Process::other_bytes_per_hour);
  grown.resize(std::min(grown.size(), kProcessesNamed));
  sentences.reserve(grown.size());
  for (const Process* process : grown) {
    sentences.push_back(fmt::format(
        "The resident memory of {} grows by {} an hour that its live heap does not explain; {}.",
        process_text(*process), support::size_text(process->other_bytes_per_hour),
        process->is_other_in_heap_area
            ? "the allocator's own area grows, so suspect fragmentation, or a large "
              "block that is slowly being filled"
            : "suspect mmap, threads' stacks or a pool, and record with -e page-faults "
              "to see the code that touches it"));
  }
  return sentences;
}

}  // namespace

std::vector<std::string> verdict_of(const Growth& growth, double seconds,
                                    const model::HeapHistory& history) {
  if (growth.processes.empty()) return {"No process's heap was followed to the end."};
  if (seconds < kShortestJudgedSeconds) {
    return {fmt::format(
        "The heap was watched for {}, which is too short to tell a leak from a cache; that takes "
        "{} at the least, and minutes are better.",
        support::duration_text(static_cast<uint64_t>(seconds * 1e9)),
        support::span_text(kShortestJudgedSeconds))};
  }
  const Sites growing = sites_with(growth, Trend::kGrowing);
  const Sites unclear = sites_with(growth, Trend::kUnclear);
  const Sites levelled = sites_with(growth, Trend::kLevelledOff);
  std::vector<std::string> sentences;
  if (!growing.empty()) tell_of_leaks(growth, growing, seconds, sentences);
  const std::vector<std::string> of_memory = other_memory_sentences(growth);
  const bool memory_leads =
      !growing.empty() &&
      std::ranges::max_element(growth.processes, {}, &Process::other_bytes_per_hour)
              ->other_bytes_per_hour > growing.front()->bytes_per_hour;
  sentences.insert(memory_leads ? sentences.begin() : sentences.end(), of_memory.begin(),
                   of_memory.end());
  if (growing.empty()) {
    sentences.push_back(
        fmt::format("No call site's heap grew steadily in {}.", support::span_text(seconds)));
  } else if (history.may_lack_frees) {
    sentences.emplace_back("Some frees may be missing from the recording, which can fake growth.");
  }
  if (!unclear.empty()) {
    sentences.push_back(fmt::format("{}, with {}, cannot be judged yet; record for longer.",
                                    first_and_others(growth, unclear), live_text(unclear)));
  }
  if (!levelled.empty()) {
    sentences.push_back(fmt::format("{} levelled off, at {}.", first_and_others(growth, levelled),
                                    live_text(levelled)));
  }
  if (const size_t count = history.ended_early; count > 0) {
    sentences.push_back(
        fmt::format("{} process{} that ended long before the recording did {} left out.",
                    support::grouped(count), count == 1 ? "" : "es", count == 1 ? "is" : "are"));
  }
  return sentences;
}

}  // namespace flame::host::growth
