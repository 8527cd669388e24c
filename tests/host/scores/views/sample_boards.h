#pragma once

#include <cmath>
#include <string>

#include "host/scores/model/scores.h"

// Made-up boards. Their figures are no measurements.
namespace flame::host::scores::views::samples {

inline Score own_score(const std::string& probe, const std::string& metric, double value,
                       const std::string& unit, uint32_t threads = 1) {
  return {.probe = probe,
          .metric = metric,
          .value = value,
          .unit = unit,
          .threads = threads,
          .cores = threads == 1 ? "CPU 0" : "all 4 cores",
          .spread = 0.012,
          .program = "flameagent, an independent implementation",
          .own_probe = true,
          .compiler = "GCC 12.2",
          .flags = "-O2"};
}

inline void add_cache_results(BoardScores& board, double slowness) {
  const auto add = [&](const char* metric, double value, const char* unit,
                       std::optional<double> claimed) {
    Score& score = board.scores.emplace_back(own_score("cache", metric, value, unit));
    score.claimed = claimed;
    score.spread.reset();
  };
  add("l1_bytes", 32 << 10, "bytes", 32 << 10);
  add("l1_ns", 3 * slowness, "ns", {});
  add("l2_bytes", 768 << 10, "bytes", 1 << 20);
  add("l2_ns", 20 * slowness, "ns", {});
  add("memory_ns", 150 * slowness, "ns", {});
  LatencyCurve& curve = board.curves.emplace_back(LatencyCurve{.cores = "CPU 0"});
  for (int step = 20; step <= 52; ++step) {
    const double bytes = std::exp2(step / 2.0);
    const auto missed = [&](double capacity) { return std::fmax(0, 1 - capacity / bytes); };
    curve.footprint_bytes.push_back(bytes);
    curve.latency_ns.push_back(slowness * (3 + 17 * missed(32 << 10) + 130 * missed(768 << 10)));
  }
}

// At 1,000 MHz: 2 DMIPS/MHz, and a triad of 2.5 bytes a cycle. Scores grow with `speed`.
inline BoardScores probed_board(const std::string& name, double mhz = 1000, double speed = 1) {
  board::BoardDescription description{.arch = "aarch64",
                                      .model = "Example board",
                                      .kernel_release = "6.1.0",
                                      .memory_bytes = uint64_t{2} << 30};
  for (uint32_t id = 0; id < 4; ++id) description.cpus.push_back({id, "Cortex-A53"});
  description.clusters = {{.cpus = {0, 1, 2, 3},
                           .core = "Cortex-A53",
                           .caches = {{1, "data", 32 << 10}, {2, "unified", 1 << 20}},
                           .governor = "performance"}};
  BoardScores board{
      .name = name,
      .description = description,
      .start_unix_s = 1'700'000'000,
      .clock = CpuClock{mhz},
      .cluster_clocks = {{"CPUs 0-3", mhz, "cycle counter", CpuClock{1400, ClockSource::kCpufreq}}},
      .scores = {own_score("dhrystone", "dmips", 2000 * speed, "DMIPS"),
                 own_score("dhrystone", "dmips", 7800 * speed, "DMIPS", 4),
                 own_score("coremark", "iterations_per_s", 3100 * speed, "iterations/s"),
                 own_score("stream", "copy", 3000 * speed, "MB/s"),
                 own_score("stream", "triad", 2500 * speed, "MB/s"),
                 own_score("stream", "triad", 4100 * speed, "MB/s", 4)}};
  board.scores[2].checks = {{"seedcrc", "e9f5"}};
  add_cache_results(board, 1 / speed);
  return board;
}

// With the probes that need an operating system, and those after nbench and Linpack.
inline BoardScores surveyed_board(const std::string& name, double speed = 1) {
  BoardScores board = probed_board(name, 1000, speed);
  const auto add = [&](const char* probe, const char* metric, double value, const char* unit) {
    return &board.scores.emplace_back(own_score(probe, metric, value, unit));
  };
  add("linpack", "kflops", 200'000 * speed, "KFLOPS")->parameters = {{"order", "100"}};
  add("linpack", "kflops_200", 150'000 * speed, "KFLOPS")->parameters = {{"order", "200"}};
  add("nbench", "huffman", 600 * speed, "iterations/s");
  add("nbench", "integer_index", 7 * speed, "index");
  add("primes", "events_per_s", 400 * speed, "events/s")->parameters = {{"limit", "10000"}};
  add("primes", "latency_p50_ms", 2.5 / speed, "ms");
  add("primes", "latency_max_ms", 9 / speed, "ms");
  add("fileio", "seq_read_mib_per_s", 80, "MiB/s");
  add("fileio", "seq_write_mib_per_s", 20, "MiB/s");
  add("network", "to_host_mbit_per_s", 940, "Mbit/s");
  board.rate_curves = {{"network", "to_host_mbit_per_s", "Mbit/s", {1, 2, 3}, {1000, 500, 1000}}};
  board.own_name = name;
  return board;
}

inline BoardScores emulated_board() {
  BoardScores board = probed_board("virt", 1000, 5);
  board.description->emulator = "QEMU's device tree";
  board.quick = true;
  return board;
}

inline BoardScores logged_board() {
  return {.name = "logs",
          .clock = CpuClock{1200, ClockSource::kUser},
          .scores = {{"dhrystone", "dmips", 7020, "DMIPS"},
                     {.probe = "coremark",
                      .metric = "iterations_per_s",
                      .value = 8337.75,
                      .unit = "iterations/s",
                      .program = "CoreMark 1.0",
                      .compiler = "GCC 8.4",
                      .flags = "-O3 -funroll-all-loops -finline-limit=500"},
                     {"stream", "triad", 3900, "MB/s"},
                     {.probe = "whetstone",
                      .metric = "mwips",
                      .value = 98765,
                      .unit = "MWIPS",
                      .invalid_reason = "the run was too short"}}};
}

// `text` stands wherever a board or a file has a say.
inline BoardScores board_saying(const std::string& text) {
  BoardScores board = probed_board(text);
  board.description->model = board.description->emulator = text;
  board.warnings = board.doubts = {text};
  board.rate_curves = {{text, text, text, {1}, {1}}};
  board.cluster_clocks[0].cores = board.curves[0].cores = text;
  board.scores.push_back({.probe = text, .metric = text, .invalid_reason = text});
  for (Score& score : board.scores) {
    score.unit = score.cores = score.program = score.compiler = score.flags = text;
    score.checks = score.parameters = {{text, text}};
    score.notes = {text};
  }
  return board;
}

}  // namespace flame::host::scores::views::samples
