#pragma once

// Every probe and metric, for both programs. To add a probe, give it rows here, and define its
// run_probe (agent/probes/probe.h) in a file of that directory.

#include <algorithm>
#include <array>

#include "common/probes/probe_info.h"

namespace flame::probes {

inline constexpr std::string_view kAfterReference =
    "independent implementation of the reference program's work";

// In the order of a survey.
// clang-format off
inline constexpr ProbeInfo kProbeCatalogue[] = {
    {"dhrystone", "Dhrystone", Topic::kCpu, Placement::kEachClusterThenAll,
     "An independent implementation of Dhrystone 2.1, built without inlining as its ground rules "
     "ask: integer, string and call work that fits in the first cache. The score is the median of "
     "the repeats, and every final value is checked. One DMIPS is 1,757 runs a second. The "
     "compiler and the C library's string functions weigh heavily.",
     "independent implementation of Dhrystone 2.1"},
    {"coremark", "CoreMark", Topic::kCpu, Placement::kEachClusterThenAll,
     "List, matrix and state-machine work, checked by the CRCs of two sets of seeds. The score is "
     "the median of the repeats. It is an independent implementation of the work that CoreMark "
     "1.0 does. It is not EEMBC's benchmark, and gives no CoreMark score.",
     "independent list/matrix/state workload, not EEMBC's CoreMark"},
    {"stream", "Stream", Topic::kMemory, Placement::kEachClusterThenAll,
     "An independent variant of the STREAM kernels, over three arrays of doubles whose contents "
     "are checked. Each is at least four times the last cache, unless a note says otherwise. The "
     "score is the best round after the first. A MB is a million bytes; traffic from write "
     "allocation is not counted. Memory does not speed up with the core, so bandwidth is not "
     "ranked per MHz.",
     "independent variant of the STREAM kernels"},
    {"cache", "Cache", Topic::kMemory, Placement::kEachCluster,
     "Each load gives the address of the next. The order is random within eight pages at a time, "
     "which hinders prefetchers and keeps most TLB misses out. Each point is the best of many "
     "samples. Levels and sizes are inferred from the steps in the curve, so they are estimates "
     "of what one core could use; the line size and TLBs come from chains of their own. A latency "
     "is the whole time of a load, not the penalty over the level before."},
    {"whetstone", "Whetstone", Topic::kCpu, Placement::kEachClusterThenAll,
     "An independent implementation of netlib's Whetstone 1.2, in double precision. Every module "
     "runs and has its values checked. An optimizer often removes modules from the reference "
     "program, so a published score can be far higher on the same board.",
     kAfterReference},
    {"linpack", "Linpack", Topic::kCpu, Placement::kEachClusterThenAll,
     "An independent implementation of netlib's unrolled Linpack in double precision, at orders "
     "100 and 200; it is not HPL. The score is the lower of those at two leading dimensions, and "
     "the residual is checked. The two orders are different work.",
     kAfterReference},
    {"nbench", "nbench", Topic::kCpu, Placement::kEachCluster,
     "Ten kernels that do the kinds and amounts of work of nbench with other code, each checking "
     "its own result. An index is a geometric mean where an AMD K6/233 is 1. Indices are "
     "approximate: set them only roughly against published ones.",
     kAfterReference},
    {"primes", "Primes", Topic::kCpu, Placement::kUnpinnedIfThreadsGiven,
     "After sysbench's cpu test: an event counts the primes below a limit by trial division, and "
     "is checked against a sieve. It mostly measures the divider. As in the next four probes, "
     "each event is timed, and fairness is Jain's index of the threads' work, 1 when all did the "
     "same."},
    {"threads", "Thread yields", Topic::kScheduler, Placement::kUnpinned,
     "After sysbench's threads test: an event takes one of a few shared locks and yields the "
     "CPU while holding it, many times over. It measures the kernel's scheduler."},
    {"mutex", "Mutex", Topic::kScheduler, Placement::kUnpinned,
     "After sysbench's mutex test: an event takes many locks at random, with an idle loop before "
     "each. Counts kept under the locks are checked."},
    {"memory", "Memory transfer", Topic::kMemory, Placement::kUnpinnedIfThreadsGiven,
     "After sysbench's memory test: an event passes over a block a word at a time, and the "
     "contents are checked. The usual block of 1 KiB measures the first cache and the timer; "
     "stream gives the bandwidth of RAM."},
    {"fileio", "File I/O", Topic::kStorage, Placement::kUnpinned,
     "After sysbench's fileio test, in a directory of its own that it removes: files are written and "
     "read in order, then at random with regular syncs, and a sample of blocks is checked. It "
     "bypasses the page cache where it can; a figure from RAM or that cache is marked so."},
    {"network", "Network", Topic::kNetwork, Placement::kUnpinned,
     "One plain TCP connection between board and host, apart from the encrypted one: round trips "
     "first, then each direction in turn, then the board's own loopback. Rates count what "
     "arrived. Boards that are surveyed together take turns, since they share the host's link."},
};
// clang-format on

// The first match counts.
inline constexpr auto kMetricCatalogue = [] {
  using enum Normalization;
  using enum Better;
  using enum MetricRole;
  return std::to_array<MetricInfo>({
      {"dhrystone", "dmips", "Dhrystone", kPerMhz, kHigher, kHeadline},
      {"coremark", "iterations_per_s", "CoreMark", kPerMhz, kHigher, kHeadline},
      {"whetstone", "mwips", "Whetstone", kPerMhz, kHigher, kHeadline},
      {"linpack", "kflops", "Linpack", kPerMhz, kHigher, kHeadline},
      {"linpack", "kflops_#", "Linpack", kPerMhz, kHigher, kHeadline},
      {"stream", "copy", "Stream copy", kBytesPerCycle, kHigher},
      {"stream", "scale", "Stream scale", kBytesPerCycle, kHigher},
      {"stream", "add", "Stream add", kBytesPerCycle, kHigher},
      {"stream", "triad", "Stream triad", kBytesPerCycle, kHigher, kHeadline},
      {"cache", "l#_bytes", "* size", kNone, kUnknown},
      {"cache", "l#_ns", "* latency", kCycles, kLower},
      {"cache", "memory_ns", "Memory latency", kCycles, kLower, kHeadline},
      {"cache", "line_bytes", "Cache line", kNone, kUnknown},
      {"cache", "tlb_entries", "TLB size", kNone, kUnknown},
      {"cache", "tlb2_entries", "Second TLB size", kNone, kUnknown},
      {"cache", "tlb_reach_bytes", "TLB reach", kNone, kUnknown},
      {"nbench", "memory_index", "nbench memory index", kPerMhz, kHigher, kHeadline, true},
      {"nbench", "integer_index", "nbench integer index", kPerMhz, kHigher, kHeadline, true},
      {"nbench", "float_index", "nbench FP index", kPerMhz, kHigher, kHeadline, true},
      {"nbench", "original_integer_index", "nbench integer, Pentium 90 = 1", kPerMhz, kHigher,
       kDetail, true},
      {"nbench", "original_float_index", "nbench FP, Pentium 90 = 1", kPerMhz, kHigher, kDetail,
       true},
      {"nbench", "numeric_sort", "nbench numeric sort", kPerMhz, kHigher, kDetail},
      {"nbench", "string_sort", "nbench string sort", kPerMhz, kHigher, kDetail},
      {"nbench", "bitfield", "nbench bitfield", kPerMhz, kHigher, kDetail},
      {"nbench", "fp_emulation", "nbench FP emulation", kPerMhz, kHigher, kDetail},
      {"nbench", "fourier", "nbench Fourier", kPerMhz, kHigher, kDetail},
      {"nbench", "assignment", "nbench assignment", kPerMhz, kHigher, kDetail},
      {"nbench", "idea", "nbench IDEA", kPerMhz, kHigher, kDetail},
      {"nbench", "huffman", "nbench Huffman", kPerMhz, kHigher, kDetail},
      {"nbench", "neural_net", "nbench neural net", kPerMhz, kHigher, kDetail},
      {"nbench", "lu_decomposition", "nbench LU decomposition", kPerMhz, kHigher, kDetail},
      {"primes", "events_per_s", "Primes", kPerMhz, kHigher, kHeadline},
      {"threads", "events_per_s", "Thread yields", kNone, kHigher},
      {"mutex", "events_per_s", "Mutex", kNone, kHigher},
      {"memory", "mib_per_s", "Memory transfer", kBytesPerCycle, kHigher},
      {"fileio", "seq_read_mib_per_s", "Sequential read", kNone, kHigher, kHeadline},
      {"fileio", "seq_write_mib_per_s", "Sequential write", kNone, kHigher, kHeadline},
      {"fileio", "read_mib_per_s", "File read rate", kNone, kHigher},
      {"fileio", "write_mib_per_s", "File write rate", kNone, kHigher},
      {"fileio", "reads_per_s", "File reads", kNone, kHigher},
      {"fileio", "writes_per_s", "File writes", kNone, kHigher},
      {"fileio", "fsyncs_per_s", "File syncs", kNone, kHigher},
      {"network", "to_host_mbit_per_s", "Board to host", kNone, kHigher, kHeadline},
      {"network", "from_host_mbit_per_s", "Host to board", kNone, kHigher, kHeadline},
      {"network", "loopback_mbit_per_s", "Loopback", kNone, kHigher},
      {"network", "to_host_retransmits", "Retransmits to host", kNone, kLower, kNoisyDetail},
      {"network", "from_host_retransmits", "Retransmits from host", kNone, kLower, kNoisyDetail},
      {"network", "loopback_retransmits", "Retransmits on loopback", kNone, kLower, kNoisyDetail},
      {"network", "rtt_p50_ms", "Round trip, median", kNone, kLower},
      {"network", "rtt_p99_ms", "Round trip, 99th percentile", kNone, kLower, kNoisyDetail},
      {"network", "rtt_min_ms", "Round trip, shortest", kNone, kLower, kNoisyDetail},
      {"", "latency_p50_ms", "median latency", kNone, kLower, kNoisyDetail},
      {"", "latency_p95_ms", "95th percentile", kNone, kLower, kNoisyDetail},
      {"", "latency_p99_ms", "99th percentile", kNone, kLower, kNoisyDetail},
      {"", "latency_max_ms", "longest event", kNone, kLower, kNoisyDetail},
      {"", "fairness", "fairness", kNone, kHigher, kNoisyDetail},
  });
}();

inline constexpr WorkSetting kWorkSettings[] = {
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

// Apart from the catalogue, so that its prose stays out of the agent.
inline constexpr auto kProbeNames = [] {
  std::array<std::string_view, std::size(kProbeCatalogue)> names;
  std::ranges::transform(kProbeCatalogue, names.begin(), &ProbeInfo::name);
  return names;
}();

// A name that is not in the catalogue does not compile.
consteval size_t probe_index(std::string_view name) {
  size_t index = 0;
  while (kProbeNames.at(index) != name) ++index;
  return index;
}

// The only one that needs the host to take part.
inline constexpr const char* kNetworkProbe = "network";

// These two give null for what this version does not know, as a file may hold.
inline const ProbeInfo* find_probe(std::string_view name) {
  const auto* found = std::ranges::find(kProbeCatalogue, name, &ProbeInfo::name);
  return found == std::end(kProbeCatalogue) ? nullptr : found;
}

inline const MetricInfo* find_metric(std::string_view probe, std::string_view metric) {
  const auto* found = std::ranges::find_if(kMetricCatalogue, [&](const MetricInfo& each) {
    return (each.probe.empty() || each.probe == probe) && each.matches(metric);
  });
  return found == kMetricCatalogue.end() ? nullptr : found;
}

}  // namespace flame::probes
