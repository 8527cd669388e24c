#pragma once

#include <array>
#include <cstdint>
#include <map>
#include <optional>
#include <span>
#include <string>
#include <vector>

#include "host/profiling/model/filter.h"
#include "host/profiling/model/profile.h"
#include "host/profiling/views/call_tree.h"

namespace flame::host::diff {

inline constexpr size_t kBefore = 0;
inline constexpr size_t kAfter = 1;

template <typename T>
using Both = std::array<T, 2>;

// One of several runs of the same program. Here a "run" alone is a model::StackRun.
struct Repeat {
  std::string name;
  model::Profile profile;
};

struct DiffInput {
  std::string name;  // The file's, for messages.
  const model::Profile* profile = nullptr;
  const model::Measure* measure = nullptr;
  uint64_t spans = 0;  // If both sides have some, figures are for one span.
  // Empty for a single run. Otherwise `profile` is their sum, with their rows in this order.
  std::span<const Repeat> repeats;
  const model::FilterFlags* filters = nullptr;  // Those that were applied, if any.
};

// How far one figure of one function may move by chance. A change is beyond noise if its
// score_of() in noise.h is further from 0 than the limit.
struct Noise {
  double grain = 1;  // The weight of one of its samples, as a multiple of Scale::sample_weight.
  double limit = 0;  // For the function as a whole.
  // The same, but never lowered because its share has moved, as every share does after one change.
  double blame_limit = 0;
  // For a part of it, such as a box or a stack, that has grown or shrunk.
  double part_grew_limit = 0;
  double part_shrank_limit = 0;
};

struct FunctionNoise {
  Noise total;
  Noise self;
};

// How one side's weights become figures that can be compared with the other's.
struct Scale {
  uint64_t whole = 0;           // 0 only for a live heap.
  double value_per_weight = 0;  // Of several runs, an amount is their mean.
  double sample_weight = 0;     // The weight of a typical independent sample; 0 if that is unknown.
};

struct Scales {
  Both<Scale> sides;
  bool absolute = false;
  bool is_per_span = false;
  bool is_live_heap = false;
  support::Unit unit;                // Of absolute figures.
  std::vector<FunctionNoise> noise;  // As Diff::functions. Empty if noise cannot be judged.
};

enum class Status : uint8_t { kSame, kChanged, kAdded, kRemoved };

// In the unit of the scales that made it.
struct Change {
  double before = 0;
  double after = 0;
  double change = 0;
  Status status = Status::kSame;
  std::optional<bool> within_noise;  // Absent where it cannot be judged.
};

struct Weights {
  Both<uint64_t> self{};
  Both<uint64_t> total{};
  views::FunctionId id = 0;  // Of the function, or of a stack's leaf.
  bool is_part = true;       // A box or a stack, and not all of the function.
};

// A function on either side, under the name that both are matched by.
struct DiffFunction {
  std::string name;    // Printable.
  std::string module;  // Empty where neither side says.
  model::FunctionKind kind = model::FunctionKind::kCode;
  bool kernel = false;
  std::string program;  // Only where another program has a function, or a thread, of this name.
  std::optional<bool> is_own;  // Absent unless its binary has some of the user's code.

  // "work (gateway)"
  std::string shown_name() const { return program.empty() ? name : name + " (" + program + ")"; }
};

struct MatchedFrame {
  views::FunctionId function = 0;
  bool piece = false;
};

struct Matching {
  std::vector<DiffFunction> functions;  // The first is the whole profile.
  Both<std::vector<MatchedFrame>> of_frame;
  // A stack's first box, by thread or, in folded text, by its first frame. Absent if left out.
  Both<std::map<uint32_t, views::FunctionId>> of_root;
  bool has_several_programs = false;
};

struct DiffRun : Weights, model::StackRun {};

struct DiffRow : Weights {
  DiffFunction function;  // For a stack, its leaf.
  uint32_t run = 0;       // For a stack, the run that it ends.
  uint32_t depth = 0;     // For a function, where it is first met.
};

// A function in which a change beyond noise lies, unlike its callers and those that made room.
struct Finding {
  views::FunctionId function = 0;
  bool is_self = false;  // Otherwise it is the total that changed.
  Change change;
  // A clearer change hid it, so its shares are of the samples that are left without those.
  bool is_of_rest = false;
  bool has_kept_its_cost = false;  // So it is the rest that changed, too evenly to name a part.
  // Each is 0 unless it has most of the change.
  views::FunctionId caller = 0;  // Or a thread.
  views::FunctionId leaf = 0;
};

// What all the work cost on each side. Of several runs, it is their mean.
struct TotalCost {
  std::string what;  // "CPU time", "allocation per second"
  support::Unit unit;
  Both<double> amounts{};
  double percent = 0;                // The change. It is infinite if there was nothing before.
  std::optional<double> noise;       // The largest change that is noise, in the amounts' unit.
  std::optional<bool> within_noise;  // Both are absent if it cannot be judged.
  bool is_per_second = false;        // It compares costs only if the load was the same.
  bool is_least = false;             // The program had no time to spare after, so it may be more.
};

struct Verdict {
  std::vector<Finding> findings;  // In the shown scales, the largest first.
  size_t others = 0;              // Further functions whose figures changed beyond noise.
  // The changes that would be found 9 times in 10: in any function, and as a new one. Absent if
  // noise cannot be judged, or if there are too few samples to show any.
  std::optional<double> shown_in_any;
  std::optional<double> shown_if_new;
  std::optional<TotalCost> total;
  // Without a total: why, and what would give one. Both are empty for spans of one recording.
  std::string why_no_total;
  std::string remedy;
};

// Two profiles as one tree. It refers to its inputs, which must outlive it.
struct Diff : Matching {
  Both<DiffInput> inputs;
  Scales shares;
  Scales shown;  // The shares, unless absolute figures were asked for or it is a live heap.
  // Every stack of either side, in preorder with siblings by name. The first is the whole.
  std::vector<DiffRun> runs;
  std::vector<views::FunctionId> function_of_node;
  Verdict verdict;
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

// Unlike the next two, it does not judge noise.
Change change_of(const Scales& scales, const Both<uint64_t>& weights);
Change total_change(const Scales& scales, const Weights& weights);
Change self_change(const Scales& scales, const Weights& weights);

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

// The functions whose total grew by more than `limit` in those scales, even within noise. The most
// comes first, or in a live heap the call sites.
std::vector<DiffRow> grown_above(const Diff& diff, double limit);

}  // namespace flame::host::diff
