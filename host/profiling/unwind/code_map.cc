#include "host/profiling/unwind/code_map.h"

#include <algorithm>
#include <map>
#include <utility>

#include "host/profiling/unwind/helper_code.h"
#include "host/profiling/unwind/x86_64/prologue.h"

namespace flame::host::unwind {
namespace {

// A function never returns if one in this many of its calls is the last instruction of the caller.
// A single one is not enough: error(1, ...) ends functions, and error(0, ...) returns.
constexpr size_t kCallsPerLastCall = 16;

struct Call {
  uint64_t target = 0;  // 0 if indirect.
  uint64_t end = 0;
  uint64_t next_code = 0;  // Past any padding.
  bool precedes_data = false;
};

struct Sweep {
  std::vector<Call> calls;
  std::vector<uint64_t> prologues;
  std::vector<uint64_t> stack_growth;
  std::vector<uint64_t> after_breaks;  // Addresses that the code before need not run into.
};

bool grows_stack(const Code& code, const Instruction& instruction) {
  if (instruction.flow == Flow::kHelperCall) return helper_grows_stack(code, instruction.target);
  const Architecture& architecture = code.architecture;
  return std::ranges::any_of(instruction.effects(), [&](const Effect& effect) {
    return effect.reg == architecture.sp && effect.base == architecture.sp &&
           (effect.op == Effect::Op::kSubtract ||
            (effect.op == Effect::Op::kAdd && effect.immediate < 0));
  });
}

void sweep_range(const Code& code, AddressRange range, Sweep& sweep) {
  uint64_t run_start = range.start;
  uint64_t next = range.start;
  uint64_t conditional_end = 0;
  uint64_t grown_run = UINT64_MAX;
  uint64_t branch_target = 0;
  sweep.after_breaks.push_back(range.start);
  code.for_each_instruction(range, [&](uint64_t address, const Instruction& instruction) {
    if (address != next) {  // Nothing runs into constants, nor out of them.
      if (!sweep.calls.empty() && sweep.calls.back().next_code == next)
        sweep.calls.back().precedes_data = true;
      run_start = address;
      sweep.after_breaks.push_back(address);
    }
    next = address + instruction.bytes;
    if (instruction.may_skip_bytes != 0) conditional_end = address + instruction.may_skip_bytes;
    if (grows_stack(code, instruction)) {
      if (code.architecture.has_link_register()) {
        sweep.prologues.push_back(run_start);
        sweep.stack_growth.push_back(address);
      } else if (std::exchange(grown_run, run_start) != run_start &&
                 x86_opens_frame(code, address)) {
        sweep.prologues.push_back(run_start);
        sweep.stack_growth.push_back(run_start);
      }
    }
    if (instruction.flow == Flow::kNext || instruction.flow == Flow::kHelperCall) return;
    if (instruction.flow == Flow::kBranch) branch_target = instruction.target;
    // lld turns the guarded call of a weak symbol that nothing defines into this.
    if (instruction.is_call() && instruction.target == next && branch_target == next) return;
    run_start = next;
    if (address < conditional_end && !instruction.is_call()) return;
    if (instruction.flow != Flow::kBranch) sweep.after_breaks.push_back(next);
    if (instruction.is_call()) sweep.calls.push_back({instruction.target, next, next});
    const bool is_filler = instruction.flow == Flow::kPadding || instruction.flow == Flow::kStop;
    if (is_filler && !sweep.calls.empty() && sweep.calls.back().next_code == address) {
      sweep.calls.back().next_code = next;
    }
  });
}

void sort_unique(std::vector<uint64_t>& addresses) {
  std::ranges::sort(addresses);
  addresses.erase(std::unique(addresses.begin(), addresses.end()), addresses.end());
}

bool has(const std::vector<uint64_t>& sorted, uint64_t address) {
  return std::ranges::binary_search(sorted, address);
}

}  // namespace

Flow Code::flow_ahead(uint64_t address, int max_instructions) const {
  for (int count = 0; count < max_instructions; ++count) {
    const Instruction instruction = decode(address);
    if (instruction.flow != Flow::kNext && instruction.flow != Flow::kPadding)
      return instruction.flow;
    address += instruction.bytes;
  }
  return Flow::kNext;
}

void Code::for_each_instruction(
    AddressRange range, const std::function<void(uint64_t, const Instruction&)>& visit) const {
  const Bytes bytes = bytes_at(range.start);
  const uint64_t size = std::min<uint64_t>(bytes.size(), range.end - range.start);
  std::map<uint64_t, uint64_t> data_ahead;  // From its first offset to its end.
  for (uint64_t offset = 0; offset < size;) {
    if (!data_ahead.empty() && data_ahead.begin()->first <= offset) {
      offset = std::max(offset, data_ahead.begin()->second);
      data_ahead.erase(data_ahead.begin());
      continue;
    }
    const Instruction instruction = decode(bytes.subspan(offset), range.start + offset);
    visit(range.start + offset, instruction);
    if (instruction.data_bytes != 0) {
      const uint64_t data = offset + instruction.data_offset;
      data_ahead[data] = std::max(data_ahead[data], data + instruction.data_bytes);
    }
    offset += instruction.bytes;
  }
}

CodeMap::CodeMap(const Code& code, std::span<const AddressRange> text,
                 std::vector<uint64_t> symbols)
    : starts_(std::move(symbols)) {
  Sweep sweep;
  for (const AddressRange& range : text) sweep_range(code, range, sweep);
  sort_unique(sweep.after_breaks);
  sort_unique(sweep.stack_growth);
  prologues_ = std::move(sweep.prologues);
  sort_unique(prologues_);

  // Constants among the code can look like calls, but their targets seldom follow a break.
  for (const Call& call : sweep.calls) {
    if (call.target != 0 && has(sweep.after_breaks, call.target)) starts_.push_back(call.target);
  }
  sort_unique(starts_);
  blocks_ = std::move(sweep.after_breaks);

  struct Tally {
    size_t calls = 0;
    size_t last_calls = 0;
  };
  std::map<uint64_t, Tally> tallies;
  for (const Call& call : sweep.calls) {
    const bool is_last = call.precedes_data || has(starts_, call.next_code) ||
                         has(sweep.stack_growth, call.next_code);
    if (is_last) last_calls_.push_back(call.end);
    Tally& tally = tallies[call.target];
    ++tally.calls;
    tally.last_calls += is_last ? 1 : 0;
  }
  sort_unique(last_calls_);
  for (const auto& [target, tally] : tallies) {
    if (target != 0 && tally.last_calls * kCallsPerLastCall >= tally.calls)
      never_returning_.push_back(target);
  }
}

bool CodeMap::starts_function(uint64_t address) const {
  return has(starts_, address);
}

AddressRange CodeMap::between_starts(uint64_t address) const {
  const auto next = std::ranges::upper_bound(starts_, address);
  return {next == starts_.begin() ? function_.start : *(next - 1),
          next == starts_.end() ? function_.end : *next};
}

std::span<const uint64_t> CodeMap::prologues_in(AddressRange range) const {
  return {std::ranges::lower_bound(prologues_, range.start),
          std::ranges::lower_bound(prologues_, std::max(range.start, range.end))};
}

uint64_t CodeMap::block_start(uint64_t address) const {
  const auto next = std::ranges::upper_bound(blocks_, address);
  return next == blocks_.begin() ? 0 : *(next - 1);
}

bool CodeMap::returns(const Instruction& call, uint64_t next) const {
  return !is_known_end(next) && !has(last_calls_, next) && !has(starts_, next) &&
         !has(never_returning_, call.target);
}

}  // namespace flame::host::unwind
