#pragma once

#include <optional>
#include <vector>

namespace flame::agent::probes {

struct CurvePoint {
  double x = 0;
  double ns = 0;
};
using LatencyCurve = std::vector<CurvePoint>;  // By rising x.

struct Level {
  double capacity = 0;  // In the curve's unit of x.
  double ns = 0;
};

struct Hierarchy {
  std::vector<Level> levels;  // Only those whose end the curve shows.
  // The plateau after the last level, if the curve ends on one. It is memory only if the curve
  // goes far enough, which the curve itself cannot tell.
  std::optional<double> beyond_ns;
};

// From ns a load by footprint in bytes.
Hierarchy infer_caches(const LatencyCurve& curve);
// From ns a load by pages, with the caches' share taken out.
Hierarchy infer_tlbs(const LatencyCurve& curve);
// From ns a load by the distance within pairs of loads.
std::optional<double> infer_line_bytes(const LatencyCurve& curve);

}  // namespace flame::agent::probes
