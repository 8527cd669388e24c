// Gives the scores in an sbc-bench log their cores and clocks.

#include <fmt/format.h>

#include <algorithm>
#include <cmath>
#include <map>
#include <numeric>
#include <set>
#include <tuple>

#include "common/base/error.h"
#include "common/base/quantile.h"
#include "common/base/strings.h"
#include "host/scores/import/logs/programs.h"
#include "host/scores/import/logs/sbc_bench_log.h"
#include "host/support/text.h"

namespace flame::host::scores::logs {
namespace {

constexpr double kSameClock = 0.97;
constexpr CpuClock kUnknownClock{.mhz = 0};

std::optional<CpuClock> claimed_clock(const sbc::Cluster& cluster) {
  if (!cluster.cpufreq_mhz) return {};
  return CpuClock{*cluster.cpufreq_mhz, ClockSource::kCpufreq};
}

std::optional<CpuClock> clock_of(const sbc::Cluster& cluster) {
  return cluster.measured_mhz ? CpuClock{*cluster.measured_mhz} : claimed_clock(cluster);
}

std::string cores_text(const std::string& core, const std::vector<uint32_t>& cpus) {
  if (cpus.empty()) return core;
  const std::string list = base::describe_cpus(cpus);
  return core.empty() ? list : fmt::format("{} ({})", core, list);
}

// Whether a clock was for the most part lower in this table than at its highest.
bool fell_during(const sbc::Log& log, sbc::Health program) {
  if (log.health[program].empty()) return false;
  const size_t columns = log.health[program].front().size();
  for (size_t column = 0; column < std::min(columns, log.clusters.size() + 1); ++column) {
    double highest = 0;
    std::vector<double> during;
    for (size_t table = 0; table < log.health.size(); ++table) {
      for (const std::vector<double>& row : log.health[table]) {
        if (row.size() != columns) continue;
        highest = std::max(highest, row[column]);
        if (table == program) during.push_back(row[column]);
      }
    }
    if (base::quantile(during, 0.5) < kSameClock * highest) return true;
  }
  return false;
}

// One run of sbc-bench.
class Survey {
 public:
  explicit Survey(sbc::Log log) : log_(std::move(log)) {
    complete_clusters();
    for (size_t index = 0; index < log_.clusters.size(); ++index) {
      for (const uint32_t cpu : log_.clusters[index].cpus) cluster_by_cpu_.emplace(cpu, index);
    }
    // The tables show an idle cluster's clock too, which says nothing of the busy one's.
    if (log_.clusters.size() == 1) {
      fell_[sbc::kTinymembench] = fell_during(log_, sbc::kTinymembench);
      fell_[sbc::kSevenZipOnOne] = fell_during(log_, sbc::kSevenZipOnOne);
    }
    fell_[sbc::kSevenZipOnAll] = fell_during(log_, sbc::kSevenZipOnAll);
  }

  const sbc::Log& log() const { return log_; }

  bool ran(const FoundScore& found) const {
    return found.line_number >= log_.first->number() && found.line_number < log_.last_run_line &&
           (found.score.probe == "7zip" || found.score.probe == "tinymembench");
  }

  void add(FoundScore found) {
    Score& score = found.score;
    const auto next =
        std::ranges::upper_bound(log_.sections, found.line_number, {}, &sbc::Section::line_number);
    const sbc::Section unnamed;
    const sbc::Section& section = next == log_.sections.begin() ? unnamed : next[-1];
    std::optional<size_t> cluster;
    if (score.threads > 1 || section.cpus.size() > 1) {
      place_threads(score, section.cpus.size() > 1 ? section : unnamed);
    } else {
      cluster = place_one_thread(score, section);
    }
    const sbc::Health table = score.probe != "7zip" ? sbc::kTinymembench
                              : score.threads == 1  ? sbc::kSevenZipOnOne
                                                    : sbc::kSevenZipOnAll;
    if (fell_[table]) score.clock = kUnknownClock;
    const auto [known, added] = index_.try_emplace(
        {score.probe, score.metric, score.threads, score.cores}, results_.size());
    if (added) results_.push_back({cluster});
    results_[known->second].repeats.push_back(std::move(score));
  }

  // Adds its scores to `scores`.
  BoardScores finish(std::vector<FoundScore>& scores, Findings& findings) {
    const std::vector<size_t> ranks = rank_clusters();
    std::ranges::stable_sort(results_, {}, [&](const Result& result) {
      const Score& score = result.repeats.front();
      return std::tuple(score.probe, score.threads,
                        result.cluster ? ranks[*result.cluster] : ranks.size());
    });
    const size_t fastest = std::ranges::find(ranks, 0) - ranks.begin();
    for (const Result& result : results_) {
      Score score = joined(result.repeats, findings);
      // --mhz can then say what the fastest core ran at, but not the others.
      const bool shares_the_boards = log_.clusters.size() == 1 || result.cluster == fastest;
      if (!score.clock && !shares_the_boards) score.clock = kUnknownClock;
      scores.push_back({log_.first->number(), std::move(score)});
    }
    BoardScores board{
        .name = log_.model.empty() && log_.hostname != "localhost" ? log_.hostname : log_.model,
        .description = describe(),
        .clock = clock_of(log_.clusters[fastest])};
    for (const sbc::Cluster& cluster : log_.clusters) {
      if (!clock_of(cluster)) continue;
      board.cluster_clocks.push_back({cores_text(cluster.core, cluster.cpus), cluster.measured_mhz,
                                      "sbc-bench's mhz", claimed_clock(cluster)});
    }
    warn(board, findings);
    return board;
  }

 private:
  struct Result {
    std::optional<size_t> cluster;  // Of a run on one core.
    std::vector<Score> repeats;
  };

  // A part of a log, or one without clocks, shows its clusters only by where it ran.
  void complete_clusters() {
    std::vector<sbc::Cluster>& clusters = log_.clusters;
    if (clusters.size() == 1 && clusters[0].cpus.empty()) {
      clusters[0].cpus.resize(log_.cpu_count);
      std::iota(clusters[0].cpus.begin(), clusters[0].cpus.end(), 0);
      is_uniform_ = true;
      return;
    }
    std::set<uint32_t> known;
    for (const sbc::Cluster& cluster : clusters)
      known.insert(cluster.cpus.begin(), cluster.cpus.end());
    for (const sbc::Section& section : log_.sections) {
      if (section.cpus.size() == 1 && known.insert(section.cpus[0]).second) {
        clusters.push_back({section.cpus, section.core});
      }
    }
    if (!clusters.empty()) return;
    if (log_.has_two_kinds) {
      clusters = {{.core = "a little core"}, {.core = "a big core"}};
    } else {
      clusters.emplace_back();
      is_uniform_ = true;
    }
  }

  std::optional<size_t> cluster_of(uint32_t cpu) const {
    if (is_uniform_) return 0;
    const auto found = cluster_by_cpu_.find(cpu);
    return found == cluster_by_cpu_.end() ? std::nullopt : std::optional(found->second);
  }

  std::optional<size_t> place_one_thread(Score& score, const sbc::Section& section) {
    std::optional<size_t> index;
    if (!section.cpus.empty()) {
      index = cluster_of(section.cpus.front());
    } else if (is_uniform_) {
      index = 0;
    } else if (log_.has_two_kinds && log_.clusters.size() == 2) {
      // Old versions run each program on the first cluster and then on the second.
      const size_t earlier = runs_in_section_[{section.line_number, score.metric}]++;
      if (earlier < 2) index = earlier;
    }
    if (!index) return {};
    const sbc::Cluster& cluster = log_.clusters[*index];
    score.clock = clock_of(cluster);
    if (!section.cpus.empty()) {
      score.cores = cores_text(cluster.core, {section.cpus.front()});
    } else if (!is_uniform_) {
      score.cores =
          cluster.cpus.empty() ? cluster.core : "one of " + base::describe_cpus(cluster.cpus);
    }
    return index;
  }

  // Their clock is the mean of their CPUs', as for the agent's probes.
  void place_threads(Score& score, const sbc::Section& section) const {
    std::vector<uint32_t> cpus = section.cpus;
    if (cpus.empty()) {
      cpus.resize(std::min<size_t>(score.threads, is_uniform_ ? 1 : cluster_by_cpu_.size() + 1));
      std::iota(cpus.begin(), cpus.end(), 0);
    }
    CpuClock mean;
    bool is_known = true;
    std::set<std::string> kinds;
    for (const uint32_t cpu : cpus) {
      const std::optional<size_t> index = cluster_of(cpu);
      const sbc::Cluster unknown;
      const sbc::Cluster& cluster = index ? log_.clusters[*index] : unknown;
      kinds.insert(cluster.core);
      const std::optional<CpuClock> clock = clock_of(cluster);
      is_known &= clock.has_value();
      if (!clock) continue;
      mean.mhz += clock->mhz / static_cast<double>(cpus.size());
      mean.source = std::max(mean.source, clock->source);
    }
    if (is_known) score.clock = mean;
    if (!section.cpus.empty())
      score.cores = cores_text(kinds.size() == 1 ? *kinds.begin() : "", cpus);
  }

  // From 0 for the fastest. A little core can have the higher clock, so 7-Zip decides if it can.
  std::vector<size_t> rank_clusters() const {
    std::vector<double> speeds(log_.clusters.size());
    for (const Result& result : results_) {
      const Score& score = result.repeats.front();
      if (result.cluster && score.metric == "mips") speeds[*result.cluster] = score.value;
    }
    if (std::ranges::count(speeds, 0) > 0) {
      std::ranges::transform(log_.clusters, speeds.begin(), [](const sbc::Cluster& cluster) {
        return clock_of(cluster).value_or(kUnknownClock).mhz;
      });
    }
    std::vector<size_t> order(speeds.size());
    std::iota(order.rbegin(), order.rend(), 0);  // Big cores usually have the higher numbers.
    std::ranges::stable_sort(order, std::greater(), [&](size_t index) { return speeds[index]; });
    std::vector<size_t> ranks(order.size());
    for (size_t rank = 0; rank < order.size(); ++rank) ranks[order[rank]] = rank;
    return ranks;
  }

  Score joined(const std::vector<Score>& repeats, Findings& findings) const {
    const auto first_valid = std::ranges::find_if(repeats, &Score::valid);
    if (first_valid == repeats.end() || repeats.size() == 1) return repeats.front();
    std::vector<double> values;
    for (const Score& repeat : repeats) {
      if (repeat.valid()) values.push_back(repeat.value);
    }
    Score score = *first_valid;
    if (values.size() < repeats.size()) {
      findings.warn(*log_.first, fmt::format("only {} of {} runs of {} gave a result",
                                             values.size(), repeats.size(), score.program));
    }
    if (values.size() == 1) return score;
    score.value = base::quantile(values, 0.5);
    score.spread = (base::quantile(values, 0.75) - base::quantile(values, 0.25)) / score.value;
    score.notes.push_back(fmt::format("The median of {} runs.", values.size()));
    return score;
  }

  board::BoardDescription describe() const {
    board::BoardDescription board{.arch = log_.arch,
                                  .hostname = log_.hostname,
                                  .model = log_.model,
                                  .kernel_release = log_.kernel_release};
    const bool lists_all = cluster_by_cpu_.size() >= log_.cpu_count;
    for (uint32_t cpu = 0; !lists_all && cpu < log_.cpu_count; ++cpu) board.cpus.push_back({cpu});
    if (!lists_all || log_.cpu_count == 0) return board;
    for (const auto& [cpu, index] : cluster_by_cpu_) {
      board.cpus.push_back({.id = cpu, .core = log_.clusters[index].core});
    }
    for (const sbc::Cluster& cluster : log_.clusters) {
      board.clusters.push_back(
          {.cpus = cluster.cpus, .core = cluster.core, .cpufreq_max_mhz = cluster.cpufreq_mhz});
    }
    return board;
  }

  void warn(BoardScores& board, Findings& findings) const {
    const auto say = [&](const std::string& text, const char* doubt) {
      findings.warn(*log_.first, text);
      board.doubts.emplace_back(doubt);
    };
    const auto slowed = std::ranges::find_if(log_.clusters, [](const sbc::Cluster& cluster) {
      return cluster.loaded_mhz && cluster.measured_mhz &&
             *cluster.loaded_mhz < kSameClock * *cluster.measured_mhz;
    });
    const std::string programs =
        support::joined({fell_[sbc::kTinymembench] ? "tinymembench" : "",
                         fell_[sbc::kSevenZipOnOne] ? "7-Zip on one core" : "",
                         fell_[sbc::kSevenZipOnAll] ? "7-Zip on all cores" : ""});
    if (!programs.empty()) {
      say("the clock fell under load, so there is no figure per MHz for " + programs,
          "its clock fell under load");
    } else if (slowed != log_.clusters.end()) {
      say(fmt::format("a clock of {:.0f} MHz measured {:.0f} MHz after the last load, so figures "
                      "per MHz may be low",
                      slowed->measured_mhz.value_or(0), slowed->loaded_mhz.value_or(0)),
          "its clock fell under load");
    } else if (log_.was_throttled) {
      say("sbc-bench reports throttling, so some figures may be low", "it was throttled");
    }
    if (!board.clock && log_.has_clock_readings) {
      findings.warn(*log_.first, "the clock readings before its runs are too unsteady to use");
    }
    if (!board.clock && log_.clusters.size() > 1) {
      findings.warn(*log_.first, "this log has no clocks, and --mhz gives only its fastest core's");
    }
    if (log_.was_busy) say("sbc-bench reports too much background activity", "it was busy");
    if (log_.has_swapped) say("sbc-bench reports swapping", "it was swapping");
    board.was_busy = log_.was_busy;
  }

  sbc::Log log_;
  bool is_uniform_ = false;  // Its one cluster has every CPU.
  std::map<uint32_t, size_t> cluster_by_cpu_;
  std::array<bool, sbc::kOtherProgram> fell_{};
  std::map<std::pair<size_t, std::string>, size_t> runs_in_section_;  // By its line, and metric.
  std::vector<Result> results_;
  std::map<std::tuple<std::string, std::string, uint32_t, std::string>, size_t> index_;
};

// What it prints on the terminal lacks the clocks or the number of threads.
void warn_of_summary(const Lines& lines, Findings& findings) {
  const auto summary = std::ranges::find_if(lines, [](const Line& line) {
    return line.after_any({"7-zip total scores (", "7-zip mips ("}).has_value();
  });
  if (summary == lines.end()) return;
  findings.warn(*summary,
                "sbc-bench's summary is not read; give its full results, which it uploads and "
                "adds to /var/log/sbc-bench.log");
}

}  // namespace

std::optional<BoardScores> read_sbc_bench(const Lines& lines, std::vector<FoundScore>& scores,
                                          Findings& findings) {
  if (scores.empty()) warn_of_summary(lines, findings);
  std::optional<BoardScores> board;
  std::vector<FoundScore> placed;
  for (sbc::Log& log : sbc::read_logs(lines)) {
    Survey survey(std::move(log));
    const Line& first = *survey.log().first;
    if (board && board->description && board->description->model != survey.log().model) {
      throw base::Error(first.place() +
                        ": the log of another board begins; keep one board's log in a file");
    }
    std::vector<FoundScore> others;
    for (FoundScore& found : scores) {
      if (survey.ran(found)) {
        survey.add(std::move(found));
      } else {
        others.push_back(std::move(found));
      }
    }
    scores = std::move(others);
    BoardScores described = survey.finish(placed, findings);
    if (!board) board = std::move(described);
  }
  scores.insert(scores.begin(), placed.begin(), placed.end());
  return board;
}

}  // namespace flame::host::scores::logs
