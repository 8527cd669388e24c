#include "host/profiling/views/growth_report.h"

#include <fmt/format.h>

#include <algorithm>
#include <cmath>
#include <ostream>

#include "host/profiling/views/report_cells.h"
#include "host/support/private_text.h"
#include "host/support/text.h"
#include "host/support/units.h"

namespace flame::host::views {
namespace {

constexpr size_t kUsualSites = 12;
constexpr size_t kUsualLevelledSites = 5;

std::string rate_text(const growth::Site& site) {
  if (site.trend != growth::Trend::kGrowing) return "";
  return fmt::format("{} ±{:.0f}%", support::size_text(site.bytes_per_hour),
                     std::ceil(100 * site.bytes_per_hour_error / site.bytes_per_hour));
}

std::string trend_text(const growth::Site& site) {
  std::string text(growth::name_of(site.trend));
  if (site.trend != growth::Trend::kLevelledOff) return text;
  return text + " by " +
         support::span_text(std::ceil(base::to_seconds(site.levelled_ns) * 10) / 10);
}

// Growing sites come first, but leave some rows to each other trend.
std::vector<const growth::Site*> sites_to_list(const growth::Growth& growth, size_t max_rows) {
  const size_t most_levelled = max_rows > 0 ? max_rows : kUsualLevelledSites;
  if (max_rows == 0) max_rows = kUsualSites;
  std::vector<std::pair<size_t, const growth::Site*>> by_turn;
  size_t rank = 0;
  for (const growth::Site& site : growth.sites) {
    if (site.trend == growth::Trend::kFreed) break;
    rank = !by_turn.empty() && by_turn.back().second->trend == site.trend ? rank + 1 : 0;
    if (site.trend == growth::Trend::kLevelledOff && rank == most_levelled) break;
    by_turn.emplace_back(site.trend == growth::Trend::kGrowing ? rank : 3 * rank + 2, &site);
  }
  std::ranges::sort(by_turn);
  std::vector<const growth::Site*> sites;
  for (size_t at = 0; at < std::min(by_turn.size(), max_rows); ++at) {
    sites.push_back(by_turn[at].second);
  }
  std::ranges::sort(sites);
  return sites;
}

void write_sites(std::ostream& out, const growth::Growth& growth, size_t max_rows) {
  const std::vector<const growth::Site*> sites = sites_to_list(growth, max_rows);
  if (sites.empty()) return;
  const bool names_process = growth.processes.size() > 1;
  std::vector<TableRow> rows = {
      {"growth an hour", "live", "trend", "call site", names_process ? "process" : ""}};
  for (const growth::Site* site : sites) {
    const growth::Process& process = growth.processes[site->process];
    rows.push_back(
        {rate_text(*site), support::size_text(static_cast<double>(site->live_bytes)),
         trend_text(*site), support::printable(growth::label_of(*site)),
         names_process ? fmt::format("{}:{}", process.pid, support::printable(process.name)) : ""});
  }
  for (const std::string& line :
       aligned_lines({kNumberColumn, kNumberColumn, kTextColumn, kTextColumn, kTextColumn}, rows)) {
    out << line << '\n';
  }
  const size_t all = std::ranges::count_if(
      growth.sites, [](const growth::Site& site) { return site.trend != growth::Trend::kFreed; });
  if (all > sites.size()) out << "... and " << support::grouped(all - sites.size()) << " more\n";
  out << '\n';
}

void write_mappings(std::ostream& out, const growth::Growth& growth, size_t max_rows) {
  std::vector<TableRow> rows = {{"grew by", "in use", "anonymous mapping", "process"}};
  for (const growth::Process& process : growth.processes) {
    for (const growth::GrownMapping& mapping : process.mappings) {
      if (rows.size() > max_rows) break;
      rows.push_back(
          {support::size_text(static_cast<double>(mapping.grown_bytes)),
           support::size_text(static_cast<double>(mapping.used_bytes)),
           support::joined({fmt::format("{:x}-{:x}", mapping.start, mapping.start + mapping.length),
                            support::printable(mapping.name)},
                           " "),
           fmt::format("{}:{}", process.pid, support::printable(process.name))});
    }
  }
  if (rows.size() == 1) return;
  for (const std::string& line :
       aligned_lines({kNumberColumn, kNumberColumn, kTextColumn, kTextColumn}, rows)) {
    out << line << '\n';
  }
  out << '\n';
}

support::Json site_json(const growth::Growth& growth, const growth::Site& site) {
  const bool grows = site.trend == growth::Trend::kGrowing;
  const bool is_level = site.trend == growth::Trend::kLevelledOff;
  return {
      {"name", site.function},
      {"file", support::or_null(support::shareable_text(site.file))},
      {"line", site.line > 0 ? support::Json(site.line) : support::Json()},
      {"pid", growth.processes[site.process].pid},
      {"trend", growth::name_of(site.trend)},
      {"bytes_per_hour", grows ? support::Json(std::round(site.bytes_per_hour)) : support::Json()},
      {"bytes_per_hour_error",
       grows ? support::Json(std::round(site.bytes_per_hour_error)) : support::Json()},
      {"levelled_ns", is_level ? support::Json(site.levelled_ns) : support::Json()},
      {"live_bytes", site.live_bytes},
      {"peak_bytes", site.peak_bytes}};
}

support::Json process_json(const growth::Process& process) {
  support::Json mappings = support::Json::array();
  for (const growth::GrownMapping& mapping : process.mappings) {
    mappings.push_back({{"start", fmt::format("{:#x}", mapping.start)},
                        {"length", mapping.length},
                        {"name", mapping.name},
                        {"grown_bytes", mapping.grown_bytes},
                        {"used_bytes", mapping.used_bytes}});
  }
  return {{"pid", process.pid},
          {"name", process.name},
          {"peak_heap_bytes", std::ranges::max(process.heap)},
          {"peak_rss_bytes",
           process.rss.empty() ? support::Json() : support::Json(std::ranges::max(process.rss))},
          {"other_bytes_per_hour", std::round(process.other_bytes_per_hour)},
          {"grown_mappings", std::move(mappings)}};
}

}  // namespace

void write_growth_text(std::ostream& out, const growth::Growth& growth, size_t max_rows) {
  write_sites(out, growth, max_rows);
  write_mappings(out, growth, max_rows > 0 ? max_rows : kUsualSites);
  for (const std::string& sentence : growth.verdict) out << support::printable(sentence) << '\n';
}

support::Json growth_json(const growth::Growth& growth) {
  support::Json sites = support::Json::array();
  for (const growth::Site& site : growth.sites) {
    if (site.trend != growth::Trend::kFreed) sites.push_back(site_json(growth, site));
  }
  support::Json processes = support::Json::array();
  for (const growth::Process& process : growth.processes) {
    processes.push_back(process_json(process));
  }
  return {{"verdict", growth.verdict},
          {"sites", std::move(sites)},
          {"processes", std::move(processes)}};
}

}  // namespace flame::host::views
