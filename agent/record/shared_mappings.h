#pragma once

#include <functional>
#include <map>
#include <tuple>
#include <vector>

#include "agent/target/processes.h"

namespace flame::agent::record {

// Processes that have many mappings in common, as a server and its workers have.
struct ProcessFamily {
  std::vector<pid_t> pids;
  std::vector<target::CodeMapping> mappings;  // As the first has them.
};

// Finds the families among running processes, so that what each family shares is held in memory,
// and written, only once.
class SharedMappings {
 public:
  using MayShare = std::function<bool(const target::CodeMapping&)>;

  // Takes out of the newest snapshot what others may share. Call it after each one is added.
  void take_from_last(std::vector<target::ProcessSnapshot>& processes, const MayShare& may_share);
  // Gives back to each snapshot what some of its family lacks.
  std::vector<ProcessFamily> finish(std::vector<target::ProcessSnapshot>& processes) &&;

 private:
  struct Member {
    size_t process = 0;
    std::vector<bool> has;  // By the group's mappings.
  };
  struct Group {
    std::vector<target::CodeMapping> mappings;  // Its first member's, by address.
    std::vector<Member> members;
  };

  static bool join(Group& group, size_t index, target::ProcessSnapshot& process);

  std::vector<Group> groups_;
  // By the lowest file's address, device and inode.
  std::map<std::tuple<uint64_t, uint64_t, uint64_t>, size_t> newest_group_;
};

}  // namespace flame::agent::record
