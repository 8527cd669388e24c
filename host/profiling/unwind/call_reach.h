#pragma once

#include <boost/unordered/unordered_flat_map.hpp>
#include <deque>
#include <functional>
#include <optional>

#include "host/profiling/unwind/code_map.h"
#include "host/profiling/unwind/rule.h"

namespace flame::host::unwind {

// Works out where direct calls can lead, by the jumps that leave each function.
class CallReach {
 public:
  // Code that holds at least the whole function, or part of one, at an address. Nothing if that
  // cannot be told now.
  using FunctionAround = std::function<std::optional<AddressRange>(uint64_t)>;

  explicit CallReach(const Code& code) : code_(code) {}

  // Null for a call that can lead anywhere. Nothing if `function_around` gave nothing.
  std::optional<const Reach*> of_call(uint64_t target, const FunctionAround& function_around);

 private:
  struct Exits {
    bool go_anywhere = false;
    std::vector<uint64_t> targets;
  };

  bool is_stub(uint64_t address) const;
  const Exits& exits_of(AddressRange function);
  std::optional<const Reach*> follow(uint64_t target, const FunctionAround& function_around);

  const Code& code_;
  boost::unordered_flat_map<uint64_t, Exits> exits_;  // By the function's start.
  boost::unordered_flat_map<uint64_t, const Reach*> by_target_;
  std::deque<Reach> reaches_;
};

}  // namespace flame::host::unwind
