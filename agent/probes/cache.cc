// Cache levels, line size and TLBs, from the time that chains of dependent loads take.
#include <algorithm>
#include <array>
#include <string>
#include <vector>

#include "agent/os/system.h"
#include "agent/probes/cache_inference.h"
#include "agent/probes/cache_sweep.h"
#include "agent/probes/footprint.h"
#include "agent/probes/measurements.h"
#include "agent/probes/probe.h"
#include "common/base/error.h"

namespace flame::agent::probes {
namespace {

// Overflows a first level, and fits most second ones, where a prefetcher would blur the line.
constexpr uint64_t kPairFootprintBytes = 128 * kKiB;
constexpr std::array<uint64_t, 5> kPairDistances = {16, 32, 64, 128, 256};
constexpr uint64_t kMostTlbPages = 8192;

void add_curve(ProbeRun& run, const char* name, const LatencyCurve& points) {
  wire::Curve& curve = *run.result().add_curves();
  curve.set_name(name);
  for (const CurvePoint& point : points) {
    curve.add_x(point.x);
    curve.add_y(point.ns);
  }
}

struct CacheCurves {
  LatencyCurve pairs;
  LatencyCurve latency;
};

CacheCurves sweep_caches(ChainTimer& timer, uint64_t limit_bytes, uint64_t budget_ns) {
  const FreshMemory memory(limit_bytes, FreshMemory::Pages::kHugeIfPossible);
  // Somewhere else each time, since some sets of pages fit a physically indexed cache better.
  const auto place = [&](uint64_t bytes, ChainRandom& random) {
    const uint64_t spare_bytes = std::min(limit_bytes - bytes, 8 * kMiB);
    return memory.data() + random() % (spare_bytes / os::page_bytes() + 1) * os::page_bytes();
  };
  const std::vector<uint64_t> sizes = sweep_sizes(kKiB, limit_bytes);
  std::vector<ChainTimer::Layout> layouts;
  layouts.reserve(kPairDistances.size() + sizes.size());
  for (const uint64_t distance : kPairDistances) {
    layouts.emplace_back([&, distance](Chain& chain, ChainRandom& random) {
      link_pairs(chain, place(kPairFootprintBytes, random), kPairFootprintBytes, distance, random);
    });
  }
  for (const uint64_t bytes : sizes) {
    layouts.emplace_back([&, bytes](Chain& chain, ChainRandom& random) {
      link_lines(chain, place(bytes, random), bytes, random);
    });
  }
  CacheCurves curves;
  for (const double ns : timer.sweep(layouts, budget_ns)) {
    if (curves.pairs.size() < kPairDistances.size()) {
      curves.pairs.push_back({static_cast<double>(kPairDistances[curves.pairs.size()]), ns});
    } else {
      curves.latency.push_back({static_cast<double>(sizes[curves.latency.size()]), ns});
    }
  }
  return curves;
}

// A first-level hit plus the cost of translation: what one line a page takes over as many lines
// packed together.
LatencyCurve sweep_tlbs(ChainTimer& timer, uint64_t limit_bytes, uint64_t budget_ns) {
  const uint64_t most_pages = std::min(kMostTlbPages, limit_bytes / os::page_bytes());
  const FreshMemory memory(most_pages * os::page_bytes(), FreshMemory::Pages::kSmall);
  const std::vector<uint64_t> counts = sweep_sizes(2, most_pages);
  std::vector<ChainTimer::Layout> layouts;
  for (const uint64_t count : counts) {
    for (const size_t stride_bytes : {kSlotSpacingBytes, os::page_bytes()}) {
      layouts.emplace_back([&, count, stride_bytes](Chain& chain, ChainRandom& random) {
        link_spread(chain, memory.data(), count, stride_bytes, random);
      });
    }
  }
  const std::vector<double> ns = timer.sweep(layouts, budget_ns);
  const double hit_ns = std::ranges::min(ns);
  LatencyCurve curve;
  for (size_t i = 0; i < ns.size() / 2; ++i) {
    const double translation_ns = std::max(0.0, ns[2 * i + 1] - ns[2 * i]);
    curve.push_back({static_cast<double>(counts[i]), hit_ns + translation_ns});
  }
  return curve;
}

void report_caches(ProbeRun& run, const LatencyCurve& curve, uint64_t needed_bytes,
                   uint64_t limit_bytes) {
  add_curve(run, "latency", curve);
  const Hierarchy caches = infer_caches(curve);
  for (size_t i = 0; i < caches.levels.size(); ++i) {
    const std::string level = "l" + std::to_string(i + 1);
    add_measurement(run.result(), level + "_bytes", "bytes", caches.levels[i].capacity);
    add_measurement(run.result(), level + "_ns", "ns", caches.levels[i].ns);
  }
  wire::ProbeResult& result = run.result();
  const uint64_t swept_bytes = curve.empty() ? 0 : curve.back().x;
  set_parameter(run, "swept_bytes", swept_bytes);
  if (caches.levels.empty()) result.add_notes("The latency curve shows no cache levels.");
  if (swept_bytes < needed_bytes) {
    result.add_notes(std::string(limit_bytes < needed_bytes ? "Free memory" : "Time") +
                     " ended the sweep at " + std::to_string(swept_bytes / kKiB) + " KiB, not " +
                     std::to_string(needed_bytes / kKiB) +
                     " KiB: the curve may end in a cache, so memory's latency is left out.");
  } else if (caches.beyond_ns) {
    add_measurement(run.result(), "memory_ns", "ns", *caches.beyond_ns);
  } else {
    result.add_notes("The latency curve shows no plateau for memory.");
  }
}

void report_line(ProbeRun& run, const LatencyCurve& curve) {
  add_curve(run, "line", curve);
  if (const std::optional<double> bytes = infer_line_bytes(curve)) {
    add_measurement(run.result(), "line_bytes", "bytes", *bytes);
  } else {
    run.result().add_notes("Pairs of loads show no line size.");
  }
}

void report_tlbs(ProbeRun& run, const LatencyCurve& curve) {
  add_curve(run, "tlb", curve);
  const std::vector<Level> levels = infer_tlbs(curve).levels;
  if (levels.empty()) {
    run.result().add_notes("The TLB curve shows no step.");
    return;
  }
  add_measurement(run.result(), "tlb_entries", "entries", levels[0].capacity);
  // Any later step is the page tables leaving a cache.
  if (levels.size() > 1) {
    add_measurement(run.result(), "tlb2_entries", "entries", levels[1].capacity);
    add_measurement(run.result(), "tlb_reach_bytes", "bytes",
                    levels[1].capacity * os::page_bytes());
  }
}

}  // namespace

template <>
void run_probe<flame::probes::probe_index("cache")>(ProbeRun& run) {
  const uint64_t budget_ns = (run.quick() ? 6 : 25) * base::kNsPerSecond;
  const uint64_t beyond_bytes = bytes_beyond_cache(last_cache_bytes(run.cluster()));
  const uint64_t needed_bytes = sweep_sizes(kKiB, beyond_bytes).back();
  const uint64_t room_bytes = mappable_bytes(run.memory_budget_bytes());
  // Further than the kernel's claim requires where there is room, in case it is false.
  const uint64_t limit_bytes = std::min(std::max(needed_bytes, bytes_beyond_cache(0)), room_bytes);
  if (limit_bytes < kPairFootprintBytes) {
    throw base::Error("too little free memory for the chains; stop other programs");
  }

  ChainTimer timer(run);
  const CacheCurves curves = sweep_caches(timer, limit_bytes, budget_ns * 4 / 5);
  const LatencyCurve tlb_curve = sweep_tlbs(timer, room_bytes, budget_ns / 5);
  timer.report_checks();
  report_caches(run, curves.latency, needed_bytes, limit_bytes);
  report_line(run, curves.pairs);
  report_tlbs(run, tlb_curve);
  set_parameter(run, "order", "random within groups of 8 pages; huge pages requested");
  set_parameter(run, "page_bytes", os::page_bytes());
}

}  // namespace flame::agent::probes
