#include "host/profiling/page/page_memory.h"

#include <fmt/format.h>

#include <algorithm>
#include <nlohmann/json.hpp>

#include "host/profiling/growth/growth.h"
#include "host/profiling/model/call_site.h"
#include "host/support/text.h"
#include "host/support/units.h"

namespace flame::host::page {
namespace {

constexpr size_t kMostSites = 200;
constexpr size_t kMostProcesses = 64;
constexpr size_t kMostMappings = 8;

// The box that stands for the site in the graph.
views::FunctionId function_of(const model::Profile& profile, const views::FunctionTable& table,
                              const growth::Site& site) {
  const model::StackId stack =
      site.stacks.empty() ? model::kEmptyStack : model::call_site_of(profile, site.stacks.front());
  return stack == model::kEmptyStack ? table.all : table.of_frame[profile.stacks[stack].frame];
}

std::string trend_text(const growth::Site& site) {
  if (site.trend != growth::Trend::kGrowing) return std::string(growth::name_of(site.trend));
  return "+" + support::size_text(site.bytes_per_hour) + "/h";
}

std::string trend_detail(const growth::Site& site) {
  switch (site.trend) {
    case growth::Trend::kGrowing:
      return fmt::format("grows by {} an hour, with a standard error of {}",
                         support::size_text(site.bytes_per_hour),
                         support::size_text(site.bytes_per_hour_error));
    case growth::Trend::kUnclear:
      return "the recording is too short, or the samples too few, to say";
    case growth::Trend::kLevelledOff:
      return "levelled off after " + support::span_text(base::to_seconds(site.levelled_ns));
    case growth::Trend::kFreed:
      return "held memory for a while, and gave it back";
  }
  return "";
}

nlohmann::json site_json(const growth::Site& site, const growth::Process& process,
                         views::FunctionId function) {
  return {{"name", support::printable(site.function)},
          {"func", function},
          {"file", support::printable(site.file)},
          {"line", site.line},
          {"pid", process.pid},
          {"process", support::printable(process.name)},
          {"grows", site.trend == growth::Trend::kGrowing},
          {"trend", trend_text(site)},
          {"detail", trend_detail(site)},
          {"liveBytes", site.live_bytes},
          {"peakBytes", site.peak_bytes},
          {"live", site.live}};
}

void add_series(growth::Series& sum, const growth::Series& series) {
  sum.resize(std::max(sum.size(), series.size()));
  for (size_t i = 0; i < series.size(); ++i) sum[i] += series[i];
}

// Those past the limit are summed under the pid 0.
nlohmann::json processes_json(const std::vector<growth::Process>& processes) {
  nlohmann::json json = nlohmann::json::array();
  const auto add = [&](const growth::Process& process) {
    json.push_back({{"pid", process.pid},
                    {"process", support::printable(process.name)},
                    {"heap", process.heap},
                    {"rss", process.rss}});
  };
  growth::Process rest;
  for (const growth::Process& process : processes) {
    if (json.size() < kMostProcesses) {
      add(process);
      continue;
    }
    add_series(rest.heap, process.heap);
    add_series(rest.rss, process.rss);
  }
  if (processes.size() > kMostProcesses) add(rest);
  return json;
}

nlohmann::json mappings_json(const std::vector<growth::Process>& processes) {
  nlohmann::json json = nlohmann::json::array();
  for (const growth::Process& process : processes) {
    for (size_t i = 0; i < std::min(process.mappings.size(), kMostMappings); ++i) {
      if (json.size() == kMostSites) return json;
      const growth::GrownMapping& mapping = process.mappings[i];
      json.push_back({{"name", support::printable(mapping.name)},
                      {"start", fmt::format("{:#x}", mapping.start)},
                      {"length", mapping.length},
                      {"pid", process.pid},
                      {"process", support::printable(process.name)},
                      {"grownBytes", mapping.grown_bytes},
                      {"usedBytes", mapping.used_bytes}});
    }
  }
  return json;
}

}  // namespace

nlohmann::json memory_json(const model::Profile& profile, const views::FunctionTable& table,
                           uint64_t tick_ns) {
  growth::Growth found = growth::analyze_growth(profile);
  nlohmann::json sites = nlohmann::json::array();
  for (const growth::Site& site : found.sites) {
    // One with a series may be the largest, however low it ranks.
    if (sites.size() >= kMostSites && site.live.empty()) continue;
    sites.push_back(
        site_json(site, found.processes[site.process], function_of(profile, table, site)));
  }
  const size_t unlisted = found.sites.size() - sites.size();
  for (uint64_t& time : found.times_ns) time /= tick_ns;
  for (std::string& sentence : found.verdict) sentence = support::printable(sentence);
  return {{"ticks", found.times_ns},
          {"verdict", found.verdict},
          {"processes", processes_json(found.processes)},
          {"sites", std::move(sites)},
          {"unlistedSites", unlisted},
          {"mappings", mappings_json(found.processes)}};
}

}  // namespace flame::host::page
