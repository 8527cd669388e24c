#pragma once

#include <span>
#include <string_view>

namespace flame::host::scores {

// What someone else measured on one core with the reference program.
struct PublishedScore {
  std::string_view core;
  std::string_view probe;  // The figure is of this probe's headline metric.
  double value = 0;
  std::string_view unit;
  double mhz = 0;
  std::string_view build;  // Empty where the source does not say.
  std::string_view note;
  std::string_view site;  // With `path`, the source's URL.
  std::string_view path;

  double per_mhz() const { return value / mhz; }
};

std::span<const PublishedScore> published_scores();

}  // namespace flame::host::scores
