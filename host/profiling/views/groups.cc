#include "host/profiling/views/groups.h"

#include <fmt/format.h>

#include <algorithm>
#include <array>
#include <boost/unordered/unordered_flat_map.hpp>
#include <map>
#include <tuple>
#include <utility>

#include "common/base/error.h"
#include "common/base/strings.h"
#include "host/profiling/model/known_fields.h"
#include "host/profiling/model/stack_walk.h"

namespace flame::host::views {
namespace {

// In the order of GroupKey: perf's word, the plain one, and another that users try.
constexpr std::array<std::array<std::string_view, 3>, 6> kWords = {{{"comm", "name", "command"},
                                                                    {"pid", "process"},
                                                                    {"tid", "thread"},
                                                                    {"dso", "module", "binary"},
                                                                    {"symbol", "function", "sym"},
                                                                    {"srcline", "line"}}};

GroupKey parse_key(std::string_view word) {
  std::vector<std::string> choices;
  for (size_t key = 0; key < kWords.size(); ++key) {
    if (std::ranges::count(kWords[key], word) > 0) return static_cast<GroupKey>(key);
    choices.push_back(fmt::format("{} ({})", kWords[key][0], kWords[key][1]));
  }
  throw base::UsageError(
      fmt::format("--sort has no key '{}'; it takes {}", word, fmt::join(choices, ", ")));
}

using Identity = std::vector<uint32_t>;

Identity identity(const model::Thread& thread, GroupKey key) {
  if (key == GroupKey::kComm) return {thread.name};
  if (key == GroupKey::kProcess) return {thread.pid, thread.process_name};
  if (key == GroupKey::kThread) return {thread.tid, thread.name};
  return {};
}

Identity identity(const model::Frame& frame, GroupKey key) {
  if (key == GroupKey::kModule) return {frame.module};
  if (key == GroupKey::kLine && frame.line > 0) return {frame.line, frame.file};
  // Code without a line is told apart by its function.
  if (is_frame_key(key)) return {0, frame.function, frame.module, frame.kernel};
  return {};
}

// For each item, the first that agrees with it in every key.
template <typename Item>
std::vector<uint32_t> first_alike(const std::vector<Item>& items,
                                  const std::vector<GroupKey>& keys) {
  std::map<Identity, uint32_t> first;
  std::vector<uint32_t> result;
  for (const Item& item : items) {
    Identity whole;
    for (const GroupKey key : keys) std::ranges::copy(identity(item, key), back_inserter(whole));
    result.push_back(first.try_emplace(std::move(whole), result.size()).first->second);
  }
  return result;
}

// For walk_stacks, whose groups are the first of the threads that are alike.
class Grouper {
 public:
  Grouper(const model::Profile& profile, const std::vector<GroupKey>& keys)
      : profile_(profile),
        frames_(first_alike(profile.frames, keys)),
        by_frame_(std::ranges::any_of(keys, is_frame_key)) {}

  void begin(model::ThreadId thread) { thread_ = thread; }

  void enter(model::FrameId id) {
    const model::Frame& frame = profile_.frames[id];
    Step step{.takes_self = path_.back().takes_self};
    if (by_frame_ && frame.kind != model::FunctionKind::kTruncated) {
      step.tally = tally_of(frames_[id]);
      tallies_[*step.tally].total.enter(so_far_);
      if (!frame.wait_mechanism) step.takes_self = step.tally;
    }
    path_.push_back(step);
  }

  void leave(model::FrameId /*id*/) {
    const Step step = path_.back();
    path_.pop_back();
    path_.back().first_stack = std::min(path_.back().first_stack, step.first_stack);
    if (!step.tally) return;
    Tally& tally = tallies_[*step.tally];
    tally.total.leave(so_far_);
    tally.first_seen = std::min(tally.first_seen, Place{step.first_stack, ~path_.size()});
  }

  void add(const model::WeightedStack& stack) {
    Step& step = path_.back();
    step.first_stack = std::min(step.first_stack, stack.stack);
    Tally& tally = tallies_[step.takes_self ? *step.takes_self : tally_of(std::nullopt)];
    tally.group.self += stack.weight;
    so_far_ += stack.weight;
    if (step.takes_self) return;
    tally.first_seen = std::min(tally.first_seen, Place{stack.stack, SIZE_MAX});
  }

  std::vector<Group> finish() && {
    for (Tally& tally : tallies_) {
      tally.group.total = tally.group.frame ? tally.total.weight() : tally.group.self;
    }
    std::ranges::sort(tallies_, {}, [](const Tally& tally) {
      return std::tuple(~tally.group.self, ~tally.group.total, tally.group.thread,
                        tally.first_seen);
    });
    std::vector<Group> groups;
    groups.reserve(tallies_.size());
    for (const Tally& tally : tallies_) groups.push_back(tally.group);
    return groups;
  }

 private:
  // Orders equals: by the oldest stack, and in it from the innermost frame.
  using Place = std::pair<model::StackId, size_t>;

  struct Tally {
    Group group;
    model::WeightWhileEntered total;
    Place first_seen{UINT32_MAX, SIZE_MAX};
  };

  struct Step {
    std::optional<size_t> tally;
    std::optional<size_t> takes_self;
    model::StackId first_stack = UINT32_MAX;
  };

  size_t tally_of(std::optional<model::FrameId> frame) {
    const uint64_t key = uint64_t{thread_} << 32 | (frame ? *frame + 1 : 0);
    const auto [entry, added] = places_.try_emplace(key, tallies_.size());
    if (added) tallies_.push_back({{thread_, frame}});
    return entry->second;
  }

  const model::Profile& profile_;
  std::vector<model::FrameId> frames_;
  bool by_frame_;
  model::ThreadId thread_ = 0;
  std::vector<Tally> tallies_;
  boost::unordered_flat_map<uint64_t, size_t> places_;
  std::vector<Step> path_{Step{}};
  uint64_t so_far_ = 0;
};

model::Field field_for(GroupKey key) {
  if (key == GroupKey::kComm) return model::Field::kComm;
  if (key == GroupKey::kProcess) return model::Field::kPid;
  if (key == GroupKey::kThread) return model::Field::kTid;
  return key == GroupKey::kModule ? model::Field::kModule : model::Field::kStack;
}

void check_can_group(const model::Profile& profile, GroupKey key) {
  if (key != GroupKey::kFunction && model::is_folded_text(profile)) {
    throw base::Error(fmt::format(
        "--sort {} needs a recording: folded text has only the names of frames, so only --sort "
        "symbol works on it",
        perf_name(key)));
  }
  if (!model::has_field(profile, field_for(key))) {
    throw base::Error(fmt::format("--sort {} cannot work: {}", perf_name(key),
                                  model::lack_of_field(profile, field_for(key))));
  }
}

}  // namespace

std::vector<GroupKey> parse_group_keys(const std::vector<std::string>& lists) {
  std::vector<GroupKey> keys;
  for (const std::string& list : lists) {
    for (const std::string_view word : base::split(list, ", ")) {
      const GroupKey key = parse_key(word);
      if (std::ranges::count(keys, key) == 0) keys.push_back(key);
    }
  }
  if (keys.empty() && !lists.empty()) throw base::UsageError("--sort names no key");
  return keys;
}

std::string_view perf_name(GroupKey key) {
  return kWords[static_cast<size_t>(key)][0];
}

std::string_view plain_word(GroupKey key) {
  return kWords[static_cast<size_t>(key)][1];
}

bool is_frame_key(GroupKey key) {
  return key >= GroupKey::kModule;
}

std::vector<Group> group_samples(const model::Profile& profile, const model::Measure& measure,
                                 const std::vector<GroupKey>& keys) {
  for (const GroupKey key : keys) check_can_group(profile, key);
  const std::vector<model::ThreadId> threads = first_alike(profile.threads, keys);
  Grouper grouper(profile, keys);
  model::walk_stacks(profile, model::distinct_stacks(profile, measure, threads), grouper);
  return std::move(grouper).finish();
}

}  // namespace flame::host::views
