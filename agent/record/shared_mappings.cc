#include "agent/record/shared_mappings.h"

#include <algorithm>

namespace flame::agent::record {
namespace {

// With fewer there is little to save.
constexpr size_t kLeastSharedMappings = 32;

auto identity_of(const target::CodeMapping& code) {
  return std::tie(code.start, code.length, code.file_offset, code.device, code.inode, code.path);
}

}  // namespace

bool SharedMappings::join(Group& group, size_t index, target::ProcessSnapshot& process) {
  Member member{index, std::vector<bool>(group.mappings.size())};
  std::vector<target::CodeMapping> own;
  for (const target::CodeMapping& mapping : process.mappings) {
    const auto same =
        std::ranges::lower_bound(group.mappings, mapping.start, {}, &target::CodeMapping::start);
    if (same != group.mappings.end() && identity_of(*same) == identity_of(mapping)) {
      member.has[same - group.mappings.begin()] = true;
    } else {
      own.push_back(mapping);
    }
  }
  if (2 * (process.mappings.size() - own.size()) < group.mappings.size()) return false;
  process.mappings = std::move(own);
  group.members.push_back(std::move(member));
  return true;
}

void SharedMappings::take_from_last(std::vector<target::ProcessSnapshot>& processes,
                                    const MayShare& may_share) {
  const size_t index = processes.size() - 1;
  target::ProcessSnapshot& process = processes.back();
  if (process.mappings.size() < kLeastSharedMappings) return;
  const auto lowest = std::ranges::find_if(process.mappings, may_share);
  if (lowest == process.mappings.end()) return;
  const auto [newest, is_first] =
      newest_group_.try_emplace({lowest->start, lowest->device, lowest->inode});
  if (!is_first && join(groups_[newest->second], index, process)) return;
  newest->second = groups_.size();
  Group& group = groups_.emplace_back();
  std::ranges::copy_if(process.mappings, std::back_inserter(group.mappings), may_share);
  join(group, index, process);
}

std::vector<ProcessFamily> SharedMappings::finish(
    std::vector<target::ProcessSnapshot>& processes) && {
  std::vector<ProcessFamily> families;
  for (Group& group : groups_) {
    ProcessFamily family;
    for (size_t place = 0; place < group.mappings.size(); ++place) {
      const auto has_it = [&](const Member& member) -> bool { return member.has[place]; };
      if (group.members.size() > 1 && std::ranges::all_of(group.members, has_it)) {
        family.mappings.push_back(std::move(group.mappings[place]));
        continue;
      }
      for (const Member& member : group.members) {
        if (!has_it(member)) continue;
        target::ProcessSnapshot& process = processes[member.process];
        target::CodeMapping& mapping = process.mappings.emplace_back(group.mappings[place]);
        if (mapping.pid != process.pid) mapping.pid = mapping.tid = process.pid;
      }
    }
    for (const Member& member : group.members) family.pids.push_back(processes[member.process].pid);
    if (!family.mappings.empty()) families.push_back(std::move(family));
  }
  return families;
}

}  // namespace flame::agent::record
