#include "agent/probes/cache_inference.h"

#include <algorithm>
#include <cstddef>
#include <span>

namespace flame::agent::probes {
namespace {

// A plateau rises by no more than kFlatRise while x grows by kFlatSpan.
constexpr double kFlatSpan = 1.7;
constexpr double kFlatRise = 1.2;
// Two gradual knees close together leave only a shoulder between them.
constexpr double kShoulderRise = 1.5;
// Cache levels differ at least twofold; a lesser step in their curve is a TLB's.
constexpr double kCacheStep = 1.8;
constexpr double kTlbStep = 1.4;
// About this share of loads miss at a cache's true size if its pages lie at random, and just past
// its true size if it replaces at random.
constexpr double kKneeShare = 0.31;
// A knee is mostly over within this factor of x; a further rise may be another level's.
constexpr double kKneeSpan = 2.5;

// A median of three removes lone dips. Latency never falls as x grows, so any point above a later
// one was disturbed.
LatencyCurve cleaned(const LatencyCurve& raw) {
  LatencyCurve curve = raw;
  for (size_t i = 1; i + 1 < raw.size(); ++i) {
    const auto [low, high] = std::minmax(raw[i - 1].ns, raw[i + 1].ns);
    curve[i].ns = std::clamp(raw[i].ns, low, high);
  }
  for (size_t i = curve.size(); i-- > 1;) curve[i - 1].ns = std::min(curve[i - 1].ns, curve[i].ns);
  return curve;
}

// The first point at `x` or beyond; the curve's size if there is none.
size_t index_at(const LatencyCurve& curve, double x) {
  return std::ranges::lower_bound(curve, x, {}, &CurvePoint::x) - curve.begin();
}

struct Plateau {
  size_t first;
  size_t last;
  double ns;      // Of its first flat part, before any TLB step.
  double end_ns;  // Of its last.
};

std::vector<Plateau> flat_parts(const LatencyCurve& curve) {
  std::vector<Plateau> parts;
  for (size_t first = 0; first < curve.size(); ++first) {
    const size_t last = index_at(curve, curve[first].x * kFlatSpan);
    if (last == curve.size() || curve[last].ns > curve[first].ns * kFlatRise) continue;
    if (parts.empty() || first > parts.back().last) parts.push_back({first, last});
    Plateau& part = parts.back();
    part.last = last;
    part.ns = part.end_ns = curve[(part.first + last) / 2].ns;
  }
  return parts;
}

// The flattest part of the curve between two plateaus that is a clear step away from both.
std::optional<Plateau> shoulder_between(const LatencyCurve& curve, const Plateau& below,
                                        const Plateau& above) {
  std::optional<Plateau> shoulder;
  double least_rise = kShoulderRise;
  for (size_t first = below.last; first < above.first; ++first) {
    const size_t last = index_at(curve, curve[first].x * kFlatSpan);
    const double rise = curve[last].ns / curve[first].ns;
    const double ns = curve[(first + last) / 2].ns;
    if (rise < least_rise && ns >= 2 * below.end_ns && 2 * ns <= above.ns) {
      least_rise = rise;
      shoulder = {first, last, ns, ns};
    }
  }
  return shoulder;
}

std::vector<Plateau> plateaus_of(const LatencyCurve& curve, double least_step) {
  std::vector<Plateau> plateaus;
  for (const Plateau& part : flat_parts(curve)) {
    if (plateaus.empty()) {
      plateaus.push_back(part);
    } else if (part.ns >= plateaus.back().end_ns * least_step) {
      if (const auto shoulder = shoulder_between(curve, plateaus.back(), part)) {
        plateaus.push_back(*shoulder);
      }
      plateaus.push_back(part);
    } else {
      plateaus.back().last = part.last;
      plateaus.back().end_ns = part.ns;
    }
  }
  return plateaus;
}

double capacity_of(const LatencyCurve& curve, const Plateau& plateau, double next_ns) {
  const size_t past_knee =
      std::min(index_at(curve, curve[plateau.last].x * kKneeSpan), curve.size() - 1);
  const double rise_ns = std::min(next_ns, curve[past_knee].ns) - plateau.end_ns;
  size_t i = plateau.first;
  while (i + 1 < curve.size() && curve[i + 1].ns <= plateau.end_ns + kKneeShare * rise_ns) ++i;
  return curve[i].x;
}

Hierarchy infer_hierarchy(const LatencyCurve& raw, double least_step) {
  const LatencyCurve curve = cleaned(raw);
  const std::vector<Plateau> plateaus = plateaus_of(curve, least_step);
  Hierarchy hierarchy;
  // Levels cannot be numbered unless the curve starts on the first.
  if (plateaus.empty() || plateaus[0].ns >= curve[0].ns * least_step) return hierarchy;
  // No later point vouches for the last one, so a rise must show in the one before.
  const double final_ns = curve[curve.size() - 2].ns;
  for (size_t i = 0; i < plateaus.size(); ++i) {
    const Plateau& plateau = plateaus[i];
    const double next_ns = i + 1 < plateaus.size() ? plateaus[i + 1].ns : final_ns;
    if (next_ns >= plateau.end_ns * least_step) {
      hierarchy.levels.push_back({capacity_of(curve, plateau, next_ns), plateau.ns});
    } else if (i > 0) {
      hierarchy.beyond_ns = plateau.end_ns;
    }
  }
  return hierarchy;
}

}  // namespace

Hierarchy infer_caches(const LatencyCurve& curve) {
  return infer_hierarchy(curve, kCacheStep);
}

Hierarchy infer_tlbs(const LatencyCurve& curve) {
  return infer_hierarchy(curve, kTlbStep);
}

std::optional<double> infer_line_bytes(const LatencyCurve& curve) {
  // Once a pair straddles two lines, both loads miss: a third slower even if a miss only doubles.
  constexpr double kLineStep = 1.15;
  // The last point can only confirm another.
  for (size_t i = 1; i + 1 < curve.size(); ++i) {
    const auto [fastest, slowest] =
        std::ranges::minmax(std::span(curve).first(i), {}, &CurvePoint::ns);
    if (curve[i].ns < fastest.ns * kLineStep) continue;
    const CurvePoint after = std::ranges::min(std::span(curve).subspan(i), {}, &CurvePoint::ns);
    if (after.ns < slowest.ns * kLineStep) break;  // The first rise was noise.
    return curve[i].x;
  }
  return std::nullopt;
}

}  // namespace flame::agent::probes
