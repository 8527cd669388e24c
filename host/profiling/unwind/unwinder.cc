#include "host/profiling/unwind/unwinder.h"

#include <algorithm>

#include "host/profiling/unwind/rule.h"
#include "host/profiling/unwind/rule_cache.h"
#include "host/profiling/unwind/stepper.h"

namespace flame::host::unwind {
namespace {

const Rule kNoCode{.kind = Rule::Kind::kCodeMissing};
const Rule kNotCached;

// Each costs a walk from the start.
constexpr size_t kMaxOtherRules = 8;

Registers read_registers(const Architecture& architecture, const UserState& state) {
  const StackCopy words{0, state.registers};
  Registers registers;
  uint64_t offset = 0;
  for (size_t number = 0; number < architecture.perf_registers.size(); ++number) {
    if (!contains(state.register_mask, number)) continue;
    const arch::Register reg = architecture.perf_registers[number];
    const std::optional<uint64_t> value = words.read(offset);
    if (value && reg != arch::kRegNone) registers.set(reg, *value);
    offset += 8;
  }
  return registers;
}

StackEnd sampled_address_only(std::optional<uint64_t> pc, const RegionTree& regions,
                              std::vector<UnwoundFrame>& frames) {
  if (!pc) return StackEnd::kNoRegisters;
  frames.push_back({*pc, regions.find(*pc), FoundBy::kSample});
  return StackEnd::kNoRule;
}

// What a walk does after one that has failed.
struct Retry {
  // musl gets from the entry point into its C code by jumps, so its first frame has no caller, and
  // nothing in the code says so.
  bool looks_for_initial_sp = false;
  std::span<const size_t> other_rule_depths;  // Ascending.
};

// Lists the frames of one stack, letting in only those that can be callers.
class StackWalk {
 public:
  StackWalk(const Architecture& architecture, const Registers& registers, const UserState& state,
            const RegionTree& regions, std::vector<UnwoundFrame>& frames, RuleCache* cache,
            Retry retry)
      : architecture_(architecture),
        stepper_(architecture, registers, state, regions.end()),
        regions_(regions),
        frames_(frames),
        cache_(cache),
        retry_(retry) {
    frames_.clear();
    add_frame(stepper_.address(), FoundBy::kSample);
  }

  StackEnd run() {
    while (true) {
      if (const std::optional<StackEnd> end = step()) return *end;
    }
  }

  // Goes as far as the stack copy allows, then on along the kernel's callchain.
  StackEnd run_and_join(std::span<const uint64_t> chain) {
    size_t records = 0;  // chain[N] is the return address in the Nth frame record.
    bool chain_is_sound = true;
    std::optional<StackEnd> end;
    while (!end) {
      const std::optional<uint64_t> fp = stepper_.frame_pointer();
      const bool is_leaf =
          rule_->kind == Rule::Kind::kCall && rule_->find(architecture_.link) == nullptr;
      end = step();
      if (end || fp == stepper_.frame_pointer()) continue;
      ++records;
      const bool is_replaced = records == 1 && architecture_.callchain_starts_with_link;
      const bool matches =
          records < chain.size() &&
          stepper_.without_signature(chain[records]).value == stepper_.address().value();
      chain_is_sound = chain_is_sound && !is_leaf && (is_replaced || matches);
    }
    const bool caller_is_lost = records == 0 && architecture_.callchain_starts_with_link;
    if (*end == StackEnd::kRoot || !chain_is_sound || caller_is_lost) return *end;
    return follow_chain(chain.subspan(std::min(records + 1, chain.size())), *end);
  }

 private:
  std::optional<StackEnd> step() {
    if (rule_->kind == Rule::Kind::kHelper) {
      if (frames_.size() == kMaxUnwoundFrames) return StackEnd::kTooDeep;
      if (const std::optional<StackEnd> end = leave_helper()) return end;
    } else if (!retry_.other_rule_depths.empty() &&
               retry_.other_rule_depths.front() == frames_.size()) {
      retry_.other_rule_depths = retry_.other_rule_depths.subspan(1);
      if (region_ != nullptr && region_->rules != nullptr)
        rule_ = &find_other_rule(*region_->rules, in_file(stepper_.address()));
    }
    const Rule& rule = *rule_;
    if (rule_ == &kNotCached) return StackEnd::kNoRule;
    if (rule.kind == Rule::Kind::kRoot) return StackEnd::kRoot;
    if (frames_.size() == kMaxUnwoundFrames) return StackEnd::kTooDeep;
    if (rule.kind == Rule::Kind::kSwitching) return StackEnd::kSwitching;
    if (rule.kind == Rule::Kind::kNone || rule.kind == Rule::Kind::kCodeMissing) {
      if (rule.kind == Rule::Kind::kNone && is_first_frame()) return StackEnd::kRoot;
      if (!stepper_.step_by_frame_pointer() &&
          add_frame(stepper_.address(), FoundBy::kFramePointer))
        return std::nullopt;
      return rule.kind == Rule::Kind::kNone ? StackEnd::kNoRule : StackEnd::kCodeMissing;
    }
    if (!stepper_.step_by_fast_path(rule)) {
      if (const std::optional<StackEnd> end = stepper_.step_by_rule(rule))
        return rule.may_leave_stack ? StackEnd::kRoot : end;
    }
    if (is_first_frame()) return StackEnd::kRoot;
    if (!add_frame(stepper_.address(), rule.found_by)) return StackEnd::kBadCaller;
    return std::nullopt;
  }

  bool is_first_frame() const { return retry_.looks_for_initial_sp && stepper_.is_at_initial_sp(); }

  // Adds the function that the helper works for, and takes its rule.
  std::optional<StackEnd> leave_helper() {
    const std::optional<uint64_t> link = stepper_.get(rule_->return_register);
    if (cache_ != nullptr || !link) return StackEnd::kNoRule;
    const CodeRegion& region = *region_;
    const ProgramCounter address{in_file(stepper_.address()).value()};
    const ReturnAddress back = stepper_.without_signature(*link);
    if (regions_.find(back.value) != &region || !add_frame(back, FoundBy::kInstructions))
      return StackEnd::kBadCaller;
    rule_ = &find_rule_in_helper(*region.rules, address, back.value - region.load_bias);
    return std::nullopt;
  }

  StackEnd follow_chain(std::span<const uint64_t> return_addresses, StackEnd end_so_far) {
    for (const uint64_t address : return_addresses) {
      if (frames_.size() == kMaxUnwoundFrames) return StackEnd::kTooDeep;
      // The next record is this function's only if it makes one.
      if (rule_->kind == Rule::Kind::kSignal) return StackEnd::kStackCopyEnded;
      if (rule_->kind == Rule::Kind::kCall && rule_->find(architecture_.fp) == nullptr)
        return StackEnd::kStackCopyEnded;
      if (!add_frame(stepper_.without_signature(address), FoundBy::kFramePointer))
        return StackEnd::kBadCaller;
      if (rule_->kind == Rule::Kind::kRoot) return StackEnd::kRoot;
    }
    return end_so_far;
  }

  CodeAddress in_file(CodeAddress address) const {
    return address.to_link_time(region_->load_bias);
  }

  Site site_at(CodeAddress address) const {
    if (region_ == nullptr || region_->rules == nullptr) return {&kNoCode};
    if (cache_ == nullptr) return find_site(*region_->rules, in_file(address));
    const Site site = cache_->find(*region_->rules, in_file(address));
    return site.rule != nullptr ? site : Site{&kNotCached};
  }

  bool add_frame(CodeAddress address, FoundBy found_by) {
    const uint64_t lookup = address.lookup();
    if (region_ == nullptr || lookup < region_->start || lookup >= region_->end)
      region_ = regions_.find(lookup);
    if (region_ == nullptr && found_by != FoundBy::kSample) return false;
    const Site site = site_at(address);
    if (address.is_return() && !site.can_call(frames_.back().lookup_address - region_->load_bias))
      return false;
    const Rule& rule = *site.rule;
    rule_ = &rule;
    UnwoundFrame& frame = frames_.emplace_back();  // Filled in place: a copy stalls on its stores.
    const bool is_synthetic = rule.is_synthetic || rule.kind == Rule::Kind::kSignal;
    frame.lookup_address = is_synthetic ? address.value() : lookup;
    frame.region = region_;
    frame.found_by = found_by;
    return true;
  }

  const Architecture& architecture_;
  Stepper stepper_;
  const RegionTree& regions_;
  std::vector<UnwoundFrame>& frames_;
  RuleCache* cache_;  // Null on the thread that may work rules out.
  Retry retry_;
  const CodeRegion* region_ = nullptr;
  const Rule* rule_ = nullptr;  // Of the last frame.
};

// Where a rule leads to no possible caller, the walk is made again with the other rule there. That
// is rare, and spares every other step from keeping its state.
StackEnd walk_with_retries(const Architecture& architecture, const Registers& registers,
                           std::span<const uint64_t> chain, const UserState& state,
                           const RegionTree& regions, std::vector<UnwoundFrame>& frames,
                           RuleCache* cache) {
  const auto walk = [&](Retry retry) {
    StackWalk one(architecture, registers, state, regions, frames, cache, retry);
    return chain.empty() || !architecture.has_frame_records ? one.run() : one.run_and_join(chain);
  };
  StackEnd end = walk({});
  if (cache != nullptr || (end != StackEnd::kBadCaller && end != StackEnd::kNoRule)) return end;
  end = walk({.looks_for_initial_sp = true});
  std::vector<size_t> depths;
  while (end == StackEnd::kBadCaller && depths.size() < kMaxOtherRules) {
    depths.push_back(frames.size());
    end = walk({.other_rule_depths = depths});
    if (frames.size() <= depths.back()) return StackEnd::kBadCaller;
  }
  return end;
}

StackEnd walk_stack(arch::Arch arch, std::span<const uint64_t> chain, const UserState& state,
                    const RegionTree& regions, std::vector<UnwoundFrame>& frames,
                    RuleCache* cache = nullptr) {
  frames.clear();
  std::optional<uint64_t> pc;
  if (const Architecture* architecture = find_architecture(arch)) {
    const Registers registers = read_registers(*architecture, state);
    pc = registers.get(kPc);
    if (pc && registers.get(architecture->sp))
      return walk_with_retries(*architecture, registers, chain, state, regions, frames, cache);
  }
  if (!pc && !chain.empty()) pc = chain.front();
  return sampled_address_only(pc, regions, frames);
}

}  // namespace

StackEnd unwind(arch::Arch arch, const UserState& state, const RegionTree& regions,
                std::vector<UnwoundFrame>& frames) {
  return walk_stack(arch, {}, state, regions, frames);
}

bool RuleCache::unwind_to_root(arch::Arch arch, const UserState& state, const RegionTree& regions,
                               std::vector<UnwoundFrame>& frames) {
  return walk_stack(arch, {}, state, regions, frames, this) == StackEnd::kRoot;
}

StackEnd repair_callchain(arch::Arch arch, std::span<const uint64_t> user_chain,
                          const UserState& state, const RegionTree& regions,
                          std::vector<UnwoundFrame>& frames) {
  return walk_stack(arch, user_chain, state, regions, frames);
}

}  // namespace flame::host::unwind
