#include "host/scores/metrics.h"

#include <fnmatch.h>

#include <algorithm>
#include <cmath>

namespace flame {
namespace {

using enum Normalization;
using enum Better;

struct KnownMetric {
  std::string_view probe;
  const char* pattern;
  std::string_view title;  // A leading '*' stands for the cache level in the metric's name.
  Normalization normalization;
  Better better;
  bool headline = false;
};

// The first match counts.
constexpr KnownMetric kMetrics[] = {
    {"dhrystone", "dmips", "Dhrystone", kPerMhz, kHigher, true},
    {"coremark", "iterations_per_s", "CoreMark", kPerMhz, kHigher, true},
    {"whetstone", "mwips", "Whetstone", kPerMhz, kHigher, true},
    {"linpack", "kflops", "Linpack", kPerMhz, kHigher, true},
    {"linpack", "kflops_200", "Linpack, order 200", kPerMhz, kHigher},
    {"stream", "copy", "Stream copy", kBytesPerCycle, kHigher},
    {"stream", "scale", "Stream scale", kBytesPerCycle, kHigher},
    {"stream", "add", "Stream add", kBytesPerCycle, kHigher},
    {"stream", "triad", "Stream triad", kBytesPerCycle, kHigher, true},
    {"cache", "l[1-9]_bytes", "* size", kNone, kUnknown},
    {"cache", "l[1-9]_ns", "* latency", kCycles, kLower},
    {"cache", "memory_ns", "Memory latency", kCycles, kLower, true},
    {"cache", "line_bytes", "Cache line", kNone, kUnknown},
    {"cache", "tlb_entries", "TLB size", kNone, kUnknown},
    {"cache", "tlb2_entries", "Second TLB size", kNone, kUnknown},
    {"cache", "tlb_reach_bytes", "TLB reach", kNone, kUnknown},
    {"cache", "tlb_miss_ns", "TLB miss", kCycles, kLower},
    {"nbench", "memory_index", "nbench memory index", kPerMhz, kHigher, true},
    {"nbench", "integer_index", "nbench integer index", kPerMhz, kHigher, true},
    {"nbench", "float_index", "nbench FP index", kPerMhz, kHigher, true},
    {"nbench", "original_integer_index", "nbench integer, Pentium 90 = 1", kPerMhz, kHigher},
    {"nbench", "original_float_index", "nbench FP, Pentium 90 = 1", kPerMhz, kHigher},
    {"nbench", "numeric_sort", "nbench numeric sort", kPerMhz, kHigher},
    {"nbench", "string_sort", "nbench string sort", kPerMhz, kHigher},
    {"nbench", "bitfield", "nbench bitfield", kPerMhz, kHigher},
    {"nbench", "fp_emulation", "nbench FP emulation", kPerMhz, kHigher},
    {"nbench", "fourier", "nbench Fourier", kPerMhz, kHigher},
    {"nbench", "assignment", "nbench assignment", kPerMhz, kHigher},
    {"nbench", "idea", "nbench IDEA", kPerMhz, kHigher},
    {"nbench", "huffman", "nbench Huffman", kPerMhz, kHigher},
    {"nbench", "neural_net", "nbench neural net", kPerMhz, kHigher},
    {"nbench", "lu_decomposition", "nbench LU decomposition", kPerMhz, kHigher},
    {"primes", "events_per_s", "Primes", kPerMhz, kHigher, true},
    {"threads", "events_per_s", "Thread yields", kNone, kHigher},
    {"mutex", "events_per_s", "Mutex", kNone, kHigher},
    {"memory", "mib_per_s", "Memory transfer", kBytesPerCycle, kHigher},
    {"fileio", "read_mib_per_s", "File read rate", kNone, kHigher},
    {"fileio", "write_mib_per_s", "File write rate", kNone, kHigher},
    {"fileio", "reads_per_s", "File reads", kNone, kHigher},
    {"fileio", "writes_per_s", "File writes", kNone, kHigher},
    {"fileio", "fsyncs_per_s", "File syncs", kNone, kHigher},
};

constexpr std::pair<std::string_view, std::string_view> kMethods[] = {
    {"dhrystone",
     "An independent implementation of Dhrystone 2.1, built without inlining as its ground rules "
     "ask: integer, string and call work that fits in the first cache. The score is the median of "
     "the repeats, and every final value is checked. One DMIPS is 1,757 runs a second. The "
     "compiler and the C library's string functions weigh heavily."},
    {"coremark",
     "List, matrix and state-machine work, checked by the CRCs of two sets of seeds. The score is "
     "the median of the repeats. It is an independent implementation of the work that CoreMark 1.0 "
     "does. It is not EEMBC's benchmark, and gives no CoreMark score."},
    {"stream",
     "An independent variant of the STREAM kernels, over three arrays of doubles whose contents "
     "are checked. Each is at least four times the last cache, unless a note says otherwise. The "
     "score is the best round after the first. A MB is a million bytes; traffic from write "
     "allocation is not counted. Memory does not speed up with the core, so bandwidth is not "
     "ranked per MHz."},
    {"cache",
     "Each load gives the address of the next. The order is random within eight pages at a time, "
     "which hinders prefetchers and keeps most TLB misses out. Each point is the best of many "
     "samples. Levels and sizes are inferred from the steps in the curve, so they are estimates of "
     "what one core could use; the line size and TLBs come from chains of their own. A latency is "
     "the whole time of a load, not the penalty over the level before."},
};

std::string title_of(const KnownMetric& known, const Score& score) {
  // The trademark covers only results from EEMBC's own code.
  if (known.probe == "coremark" && score.own_probe) return "List/matrix/state";
  if (!known.title.starts_with('*')) return std::string(known.title);
  return "L" + score.metric.substr(1, 1) + std::string(known.title.substr(1));
}

std::optional<double> bytes_per_s(const Score& score) {
  if (score.unit == "MB/s") return score.value * 1e6;
  if (score.unit == "MiB/s") return score.value * (1 << 20);
  return std::nullopt;
}

std::optional<double> scaling_of(const Score& score, const BoardScores& board) {
  const auto single = std::ranges::find_if(board.scores, [&](const Score& other) {
    return other.threads == 1 && other.probe == score.probe && other.metric == score.metric &&
           other.unit == score.unit && other.program == score.program;
  });
  if (single == board.scores.end() || !single->valid() || !std::isnormal(single->value)) {
    return std::nullopt;
  }
  return score.value / single->value;
}

}  // namespace

Metric metric_of(const Score& score) {
  for (const KnownMetric& known : kMetrics) {
    if (known.probe == score.probe && fnmatch(known.pattern, score.metric.c_str(), 0) == 0) {
      return {title_of(known, score), known.normalization, known.better, known.headline};
    }
  }
  return {.title = score.metric.empty() ? score.probe : score.probe + " " + score.metric};
}

std::string_view probe_method(std::string_view probe) {
  for (const auto& [name, method] : kMethods) {
    if (name == probe) return method;
  }
  return {};
}

Figures figures_of(const Score& score, const BoardScores& board) {
  Figures figures{.invalid_reason = score.invalid_reason,
                  .clock = score.clock ? score.clock : board.clock};
  if (figures.clock && !(std::isfinite(figures.clock->mhz) && figures.clock->mhz > 0)) {
    figures.clock.reset();
  }
  if (score.valid() && !std::isfinite(score.value)) {
    figures.invalid_reason = "the result is not a finite number";
  }
  if (!figures.invalid_reason.empty()) return figures;

  figures.value = score.value;
  const Metric metric = metric_of(score);
  if (score.threads > 1 && metric.better == kHigher) figures.scaling = scaling_of(score, board);
  if (!figures.clock) return figures;

  const double mhz = figures.clock->mhz;
  if (metric.normalization == kPerMhz) {
    figures.per_mhz = score.value / mhz;
  } else if (metric.normalization == kCycles && score.unit == "ns") {
    figures.cycles = score.value * mhz / 1000;
  } else if (const auto rate = bytes_per_s(score); rate && metric.normalization == kBytesPerCycle) {
    figures.bytes_per_cycle = *rate / (mhz * 1e6);
  }
  return figures;
}

bool is_emulated(const BoardScores& board) {
  return board.description && !board.description->emulator.empty();
}

}  // namespace flame
