#pragma once

#include <array>
#include <cstdint>
#include <optional>
#include <string>
#include <vector>

#include "host/profiling/model/profile.h"
#include "host/profiling/views/call_tree.h"

namespace flame::host::diff {

inline constexpr size_t kBefore = 0;
inline constexpr size_t kAfter = 1;

template <typename T>
using Both = std::array<T, 2>;

struct DiffInput {
  std::string name;  // The file's, for messages.
  const model::Profile* profile = nullptr;
  const model::Measure* measure = nullptr;
  uint64_t spans = 0;  // If both sides have some, figures are for one span.
};

// How one side's weights become figures that can be compared with the other's.
struct Scale {
  uint64_t whole = 0;  // 0 only for a live heap.
  double value_per_weight = 0;
  // How many independent samples the total represents; absent if that is unknown.
  std::optional<double> samples;
};

struct Scales {
  Both<Scale> sides;
  bool absolute = false;
  bool is_per_span = false;
  // Of live bytes, whose noise is that of each figure's own blocks. `samples` then says only
  // whether it is known.
  bool is_live_heap = false;
  support::Unit unit;  // Of absolute figures.
};

enum class Status : uint8_t { kSame, kChanged, kAdded, kRemoved };

// In the unit of the scales that made it.
struct Change {
  double before = 0;
  double after = 0;
  double change = 0;
  Status status = Status::kSame;
  std::optional<bool> within_noise;  // Absent where a side's sample count is unknown.
};

struct Weights {
  Both<uint64_t> self{};
  Both<uint64_t> total{};
  // For a live heap: the variance of each change, from the sampling of both sides.
  float self_variance = 0;
  float total_variance = 0;
};

// A function on either side, under the name that both are matched by.
struct DiffFunction {
  std::string name;    // Printable.
  std::string module;  // Empty where neither side says.
  model::FunctionKind kind = model::FunctionKind::kCode;
  bool kernel = false;
};

struct DiffRun : Weights, model::StackRun {};

struct DiffRow : Weights {
  DiffFunction function;  // For a stack, its leaf.
  uint32_t run = 0;       // For a stack, the run that it ends.
  uint32_t depth = 0;     // For a function, where it is first met.
};

// Two profiles as one tree. It refers to its inputs, which must outlive it.
struct Diff {
  Both<DiffInput> inputs;
  Scales shares;
  Scales shown;  // The shares, unless absolute figures were asked for or it is a live heap.
  std::vector<DiffFunction> functions;
  // Every stack of either side, in preorder with siblings by name. The first is the whole.
  std::vector<DiffRun> runs;
  std::vector<views::FunctionId> function_of_node;
  // What was assumed or merged in comparing; each side's own warnings are in its profile.
  std::vector<std::string> warnings;
};

// Throws Error if a side is empty, or if absolute figures would be in different units. Live heaps
// may be empty, and are always compared in bytes: a leak that doubles keeps its share.
Diff compare_profiles(const Both<DiffInput>& inputs, bool absolute);

// Both add to `warnings` what they had to assume, and throw as compare_profiles does.
Scales share_scales(const Both<DiffInput>& inputs, std::vector<std::string>& warnings);
Scales absolute_scales(const Both<DiffInput>& inputs, Scales shares,
                       std::vector<std::string>& warnings);

Change change_of(const Scales& scales, const Both<uint64_t>& weights, double variance = 0);

inline Change total_change(const Scales& scales, const Weights& weights) {
  return change_of(scales, weights.total, weights.total_variance);
}

inline Change self_change(const Scales& scales, const Weights& weights) {
  return change_of(scales, weights.self, weights.self_variance);
}

// Largest change first, or for spans what most sets the slow ones apart. Recursion counts once, and
// a thread is not a function.
std::vector<DiffRow> rows_by_function(const Diff& diff);

// Likewise, each stack in which a sample of either side ended.
std::vector<DiffRow> rows_by_stack(const Diff& diff);
// "app;main;work". Rows do not hold it, since deep stacks repeat so much of each other.
std::string stack_name(const Diff& diff, const DiffRow& row);

// Points of a share, or bytes of a live heap.
inline const Scales& limited_scales(const Diff& diff) {
  return diff.shown.is_live_heap ? diff.shown : diff.shares;
}

// The functions whose total grew by more than `limit` in those scales. The most comes first, or
// in a live heap the call sites.
std::vector<DiffRow> grown_above(const Diff& diff, double limit);

}  // namespace flame::host::diff
