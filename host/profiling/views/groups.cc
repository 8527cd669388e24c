#include "host/profiling/views/groups.h"

#include <fmt/format.h>

#include <algorithm>
#include <array>
#include <map>
#include <unordered_map>
#include <utility>

#include "common/base/error.h"
#include "common/base/strings.h"
#include "host/profiling/model/known_fields.h"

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

class Grouper {
 public:
  Grouper(const model::Profile& profile, const std::vector<GroupKey>& keys)
      : profile_(profile), frames_(first_alike(profile.frames, keys)) {}

  void add(model::ThreadId thread, model::StackId leaf, uint64_t weight) {
    ++serial_;
    bool is_innermost = true;
    for (model::StackId stack = leaf; stack != model::kEmptyStack;
         stack = profile_.stacks[stack].parent) {
      const model::FrameId frame = profile_.stacks[stack].frame;
      if (profile_.frames[frame].kind == model::FunctionKind::kTruncated) continue;
      const bool is_self =
          !profile_.frames[frame].wait_mechanism && std::exchange(is_innermost, false);
      charge({thread, frames_[frame]}, weight, is_self);
    }
    if (is_innermost) charge({thread, std::nullopt}, weight, true);
  }

  std::vector<Group> finish() && {
    std::ranges::stable_sort(groups_, std::greater{},
                             [](const Group& group) { return std::pair(group.self, group.total); });
    return std::move(groups_);
  }

 private:
  struct Place {
    size_t index = 0;
    uint64_t last_counted = 0;
  };

  void charge(const Group& member, uint64_t weight, bool is_self) {
    const uint64_t key = uint64_t{member.thread} << 32 | (member.frame ? *member.frame + 1 : 0);
    const auto [entry, added] = places_.try_emplace(key, Place{groups_.size()});
    if (added) groups_.push_back(member);
    Place& place = entry->second;
    if (is_self) groups_[place.index].self += weight;
    if (std::exchange(place.last_counted, serial_) != serial_) groups_[place.index].total += weight;
  }

  const model::Profile& profile_;
  std::vector<model::FrameId> frames_;
  std::vector<Group> groups_;
  std::unordered_map<uint64_t, Place> places_;
  uint64_t serial_ = 0;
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
  const bool by_frame = std::ranges::any_of(keys, is_frame_key);
  std::map<std::pair<model::ThreadId, model::StackId>, uint64_t> weights;
  for (size_t row = 0; row < measure.size(); ++row) {
    weights[{threads[measure.thread[row]], by_frame ? measure.stack[row] : model::kEmptyStack}] +=
        measure.weight[row];
  }
  Grouper grouper(profile, keys);
  for (const auto& [where, weight] : weights) {
    if (weight > 0) grouper.add(where.first, where.second, weight);
  }
  return std::move(grouper).finish();
}

}  // namespace flame::host::views
