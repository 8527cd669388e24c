#pragma once

#include <cstdint>
#include <optional>
#include <string>
#include <vector>

#include "host/profiling/model/filter.h"

namespace flame::host::model {

// The one frame of running time that no sample stands for.
inline constexpr char kNotSampledName[] = "[running, not sampled]";

// What --span and --slower-than ask for.
struct SpanChoice {
  std::string name;
  std::optional<uint64_t> slower_than_ns;
  bool wants_the_rest = false;  // Those that are not slower, nor overlap one that is.

  // Nothing if neither flag is given. Throws UsageError.
  static std::optional<SpanChoice> parse(const FilterFlags& flags);

  // By start. One within another, as in a recursion, is left out. Throws Error, with the names that
  // there are, if no span has this one.
  std::vector<Span> spans_in(const Profile& profile) const;
  // "its 400 spans of that name last from 1.2 ms to 31.0 ms". Throws likewise.
  std::string describe_lengths(const Profile& profile) const;
  bool is_named_in(const Profile& profile) const;
};

// Keeps what each thread did inside its chosen spans.
Filter::Condition span_condition(const FilterFlags& flags, const SpanChoice& choice);

}  // namespace flame::host::model
