#include "host/profiling/unwind/call_reach.h"

#include <algorithm>

namespace flame::host::unwind {
namespace {

constexpr int kMaxStubInstructions = 8;
// A call that can reach more says too little to be worth checking.
constexpr size_t kMaxFunctions = 24;
constexpr uint64_t kMaxFunctionBytes = 256 << 10;

constexpr const Reach* kAnywhere = nullptr;

}  // namespace

// A PLT stub or a linker's veneer. Few have tables, and finding their bounds would cost a sweep.
bool CallReach::is_stub(uint64_t address) const {
  return code_.bytes_at(address).empty() ||
         code_.flow_ahead(address, kMaxStubInstructions) == Flow::kIndirectJump;
}

const CallReach::Exits& CallReach::exits_of(AddressRange function) {
  const auto [known, is_new] = exits_.try_emplace(function.start);
  Exits& exits = known->second;
  if (!is_new) return exits;
  function.end = std::min(function.end, function.start + code_.bytes_at(function.start).size());
  exits.go_anywhere = function.end - function.start > kMaxFunctionBytes;
  if (exits.go_anywhere) return exits;
  bool runs_on = false;
  uint64_t conditional_end = 0;
  code_.for_each_instruction(function, [&](uint64_t address, const Instruction& instruction) {
    const Flow flow = instruction.flow;
    const bool is_inside = function.contains(instruction.target);
    if ((flow == Flow::kJump || flow == Flow::kBranch) && !is_inside)
      exits.targets.push_back(instruction.target);
    // A retpoline calls into itself, and changes the return address.
    exits.go_anywhere |= flow == Flow::kIndirectJump ||
                         (flow == Flow::kCall && is_inside && instruction.target > address);
    if (instruction.may_skip_bytes != 0) conditional_end = address + instruction.may_skip_bytes;
    if (flow == Flow::kPadding) return;
    runs_on = flow == Flow::kNext || flow == Flow::kBranch || flow == Flow::kSystemCall ||
              flow == Flow::kHelperCall || address < conditional_end;
  });
  if (runs_on) exits.targets.push_back(function.end);
  return exits;
}

std::optional<const Reach*> CallReach::follow(uint64_t target,
                                              const FunctionAround& function_around) {
  Reach reach;
  for (std::vector<uint64_t> waiting = {target}; !waiting.empty();) {
    const uint64_t address = waiting.back();
    waiting.pop_back();
    if (reach.contains(address)) continue;
    if (is_stub(address) || reach.others.size() == kMaxFunctions) return kAnywhere;
    const std::optional<AddressRange> function = function_around(address);
    if (!function) return std::nullopt;
    if (address == target) {
      // Then the bytes before the return address may only look like this call.
      if (function->start != target) return kAnywhere;
      reach.function = *function;
    } else {
      reach.others.push_back(*function);
    }
    const Exits& exits = exits_of(*function);
    if (exits.go_anywhere) return kAnywhere;
    waiting.insert(waiting.end(), exits.targets.begin(), exits.targets.end());
  }
  return &reaches_.emplace_back(std::move(reach));
}

std::optional<const Reach*> CallReach::of_call(uint64_t target,
                                               const FunctionAround& function_around) {
  if (const auto known = by_target_.find(target); known != by_target_.end()) return known->second;
  const std::optional<const Reach*> reach = follow(target, function_around);
  if (reach) by_target_[target] = *reach;
  return reach;
}

}  // namespace flame::host::unwind
