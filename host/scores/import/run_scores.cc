#include "host/scores/import/run_scores.h"

#include <fmt/format.h>

#include <algorithm>
#include <cmath>
#include <map>

#include "common/probes/probe_catalogue.h"
#include "common/probes/repeats.h"
#include "host/scores/import/program_run.h"
#include "host/scores/import/run_warnings.h"
#include "host/scores/model/work.h"
#include "host/support/text.h"

namespace flame::host::scores::importer {
namespace {

std::string invalid_reason(const wire::ProbeResult& result, const wire::Measurement& measurement) {
  for (const wire::Check& check : result.checks()) {
    if (check.passed()) continue;
    return fmt::format("check {} gave {}, not {}", check.name(), check.value(), check.expected());
  }
  if (!std::isfinite(measurement.value()) || measurement.value() < 0) return "it is not a figure";
  return result.error();
}

std::optional<double> known_spread(const wire::Measurement& measurement) {
  // Storage and links stall, and a slice with no work done is part of their spread.
  const auto is_figure = [](double repeat) { return repeat == 0 || std::isnormal(repeat); };
  if (measurement.repeats_size() < 2 || !std::ranges::all_of(measurement.repeats(), is_figure) ||
      probes::quantile(measurement, 0.5) == 0) {
    return std::nullopt;
  }
  return probes::spread_of(measurement);
}

std::optional<double> kernel_claim(const board::ClusterDescription& cluster,
                                   const std::string& metric) {
  if (metric == "tlb_entries") return cluster.tlb_entries;
  for (const board::CacheDescription& cache : cluster.caches) {
    if (cache.type == "instruction") continue;
    if (metric == fmt::format("l{}_bytes", cache.level)) return cache.size_bytes;
    if (metric == "line_bytes" && cache.line_bytes) return cache.line_bytes;
  }
  return std::nullopt;
}

uint32_t threads_of(const wire::ProbeResult& result) {
  return result.threads() > 0 && !result.has_program() ? result.threads()
                                                       : std::max(result.cpus_size(), 1);
}

std::string thread_count_text(uint32_t threads) {
  return fmt::format(", {} thread{}", threads, threads == 1 ? "" : "s");
}

// One result holds both orders, and each score must name its own.
void set_linpack_order(Score& score) {
  if (score.metric != "kflops" && !score.metric.starts_with("kflops_")) return;
  std::erase_if(score.parameters, [](const auto& each) { return each.first == "order"; });
  score.parameters.emplace_back(
      "order", score.metric == "kflops" ? "100" : score.metric.substr(score.metric.find('_') + 1));
}

void add_rate_curve(const wire::ProbeResult& result, const wire::Curve& curve,
                    BoardScores& scores) {
  const auto measured =
      std::ranges::find(result.measurements(), curve.name(), &wire::Measurement::metric);
  if (measured == result.measurements().end()) return;
  scores.rate_curves.push_back({result.probe(),
                                curve.name(),
                                measured->unit(),
                                {curve.x().begin(), curve.x().end()},
                                {curve.y().begin(), curve.y().end()}});
}

class RunReader {
 public:
  RunReader(const BenchRun& run, std::optional<double> user_mhz)
      : run_(run),
        board_(board::describe_board(run.header.board())),
        clocks_(run, board_, user_mhz) {}

  BoardScores read() const {
    BoardScores scores{.name = run_.label.name().empty() ? board_.hostname
                                                         : support::valid_utf8(run_.label.name()),
                       .description = board_,
                       .start_unix_s = run_.header.start_unix_s(),
                       .quick = run_.header.quick(),
                       .cluster_clocks = clocks_.clusters(),
                       .probes = {run_.header.probes().begin(), run_.header.probes().end()}};
    add_run_warnings(run_, board_, clocks_, scores);
    for (size_t index = 0; index < board_.clusters.size(); ++index) {
      const std::optional<CpuClock> clock = clocks_.of_cluster(index);
      if (clock && (!scores.clock || clock->mhz > scores.clock->mhz)) scores.clock = clock;
    }
    std::vector<std::string> unscored = scores.probes;
    for (const wire::ProbeResult* result : results_in_report_order()) {
      if (!result->has_program()) {
        add(*result, scores);
      } else if (add_program(*result, scores)) {
        std::erase(unscored, result->probe());
      }
    }
    // Nothing says what such a program measures, so any figure may have been asked for.
    const auto is_program = [](const std::string& name) { return name.starts_with("./"); };
    if (std::ranges::any_of(unscored, is_program)) scores.probes.clear();
    return scores;
  }

 private:
  // Probes as they ran; within one, single cores from the fastest cluster down, then all cores.
  std::vector<const wire::ProbeResult*> results_in_report_order() const {
    std::map<std::string, size_t> probe_order;
    std::vector<const wire::ProbeResult*> results;
    for (const wire::ProbeResult& result : run_.results) {
      probe_order.try_emplace(result.probe(), probe_order.size());
      results.push_back(&result);
    }
    std::ranges::stable_sort(results, {}, [&](const wire::ProbeResult* result) {
      const std::optional<size_t> cluster = first_cluster(*result);
      const double mhz = cluster ? clocks_.clusters()[*cluster].measured_mhz.value_or(0) : 0;
      return std::tuple(probe_order[result->probe()], threads_of(*result), -mhz);
    });
    return results;
  }

  std::optional<size_t> first_cluster(const wire::ProbeResult& result) const {
    return result.cpus().empty() ? std::nullopt : clocks_.cluster_of(result.cpus(0));
  }

  // All that the result's measurements have in common.
  Score common_part(const wire::ProbeResult& result) const {
    const probes::ProbeInfo* probe = probes::find_probe(result.probe());
    Score score{
        .probe = result.probe(),
        .threads = threads_of(result),
        .cores = cores_text(board_, std::vector(result.cpus().begin(), result.cpus().end())),
        .clock = clocks_.of_result(result),
        .parameters = {result.parameters().begin(), result.parameters().end()},
        .notes = {result.notes().begin(), result.notes().end()},
        .program = std::string(probe ? probe->program : probes::ProbeInfo{}.program),
        .own_probe = true,
        .compiler = support::valid_utf8(run_.header.compiler()),
        .flags = support::valid_utf8(run_.header.flags()),
        .scaled_down = result.scaled_down()};
    if (score.threads != static_cast<uint32_t>(result.cpus_size()) && !result.cpus().empty()) {
      score.cores += thread_count_text(score.threads);
    }
    std::ranges::sort(score.parameters);
    // They belong with the other flags, since -fno-inline alone moves a Dhrystone score.
    std::erase_if(score.parameters, [&](const auto& parameter) {
      if (parameter.first != "extra_flags") return false;
      score.flags += " " + parameter.second;
      return true;
    });
    if (!run_.header.c_library().empty()) {
      score.parameters.emplace_back("c_library", support::valid_utf8(run_.header.c_library()));
    }
    for (const wire::Check& check : result.checks()) {
      score.checks.emplace_back(check.name(), check.value());
    }
    return score;
  }

  void add(const wire::ProbeResult& result, BoardScores& scores) const {
    const Score common = common_part(result);
    const std::optional<size_t> cluster = first_cluster(result);
    for (const wire::Measurement& measurement : result.measurements()) {
      Score& score = scores.scores.emplace_back(common);
      score.metric = measurement.metric();
      if (score.probe == "linpack") set_linpack_order(score);
      score.value = measurement.value();
      score.unit = measurement.unit();
      score.caveat = measurement.caveat();
      score.spread = known_spread(measurement);
      score.invalid_reason = invalid_reason(result, measurement);
      if (cluster) score.claimed = kernel_claim(board_.clusters[*cluster], score.metric);
      if (measurement.unsteady()) score.notes.emplace_back("the repeats did not settle in time");
    }
    if (!std::ranges::all_of(result.checks(), &wire::Check::passed)) return;
    for (const wire::Curve& curve : result.curves()) {
      if (curve.x_size() != curve.y_size()) continue;
      add_rate_curve(result, curve, scores);
      if (curve.name() != "latency") continue;
      scores.curves.push_back({common.cores,
                               common.clock,
                               {curve.x().begin(), curve.x().end()},
                               {curve.y().begin(), curve.y().end()}});
    }
  }

  // Of the CPUs that it ran on, as far as the kernel says.
  uint64_t largest_cache_bytes(const wire::ProbeResult& result) const {
    uint64_t bytes = 0;
    for (const board::ClusterDescription& cluster : board_.clusters) {
      if (std::ranges::find_first_of(cluster.cpus, result.cpus()) == cluster.cpus.end()) continue;
      for (const board::CacheDescription& cache : cluster.caches) {
        if (cache.source == "sysfs") bytes = std::max(bytes, cache.size_bytes.value_or(0));
      }
    }
    return bytes;
  }

  // Returns whether it gave a valid score.
  bool add_program(const wire::ProbeResult& result, BoardScores& scores) const {
    ProgramScores read = read_program_run(result);
    const Score place = common_part(result);
    for (Score& score : read.scores) {
      score.cores = place.cores;
      if (score.threads != place.threads) score.cores += thread_count_text(score.threads);
      score.clock = place.clock;
      if (is_stream_within(score, largest_cache_bytes(result)))
        score.caveat = wire::CAVEAT_CACHE_NOT_RAM;
      if (std::ranges::count(scores.probes, score.probe) == 0) scores.probes.push_back(score.probe);
      scores.scores.push_back(std::move(score));
    }
    std::ranges::move(read.warnings, std::back_inserter(scores.warnings));
    if (read.failure.empty()) return true;
    scores.warnings.push_back(read.failure);
    if (std::ranges::count(scores.doubts, kMissingResults) == 0) {
      scores.doubts.emplace_back(kMissingResults);
    }
    return false;
  }

  const BenchRun& run_;
  board::BoardDescription board_;
  RunClocks clocks_;
};

}  // namespace

BoardScores scores_of_run(const BenchRun& run, std::optional<double> user_mhz) {
  if (!user_mhz && run.label.user_mhz() > 0) user_mhz = run.label.user_mhz();
  return RunReader(run, user_mhz).read();
}

}  // namespace flame::host::scores::importer
