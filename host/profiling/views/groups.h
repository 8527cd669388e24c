#pragma once

#include <cstdint>
#include <optional>
#include <string>
#include <string_view>
#include <vector>

#include "host/profiling/model/profile.h"

namespace flame::host::views {

enum class GroupKey : uint8_t { kComm, kProcess, kThread, kModule, kFunction, kLine };

// Each string is a comma-separated list, in perf's words or plain ones. Throws UsageError.
std::vector<GroupKey> parse_group_keys(const std::vector<std::string>& lists);

// "dso"
std::string_view perf_name(GroupKey key);
// "module"
std::string_view plain_word(GroupKey key);

// True if it differs among the frames of one sample, so that a group has a total beside its self.
bool is_frame_key(GroupKey key);

// The samples that agree in every key. A sample counts once in a total.
struct Group {
  // One member, to read the keys from. There is no frame for samples without a stack.
  model::ThreadId thread = 0;
  std::optional<model::FrameId> frame;
  uint64_t self = 0;
  uint64_t total = 0;
};

// Heaviest first. Throws Error if the profile cannot tell its samples apart by some key.
std::vector<Group> group_samples(const model::Profile& profile, const model::Measure& measure,
                                 const std::vector<GroupKey>& keys);

}  // namespace flame::host::views
