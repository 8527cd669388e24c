#include "bench/unwinding/truth/tracer.h"

#include <elf.h>
#include <fmt/format.h>

#include <bit>
#include <optional>
#include <unordered_map>
#include <unordered_set>

#include "bench/unwinding/truth/emulator.h"
#include "bench/unwinding/truth/goroutine.h"
#include "bench/unwinding/truth/shadow_stack.h"
#include "common/base/elf_identity.h"
#include "common/base/error.h"

namespace flame::truth {
namespace {

constexpr size_t kStackCopyBytes = 32 << 10;
constexpr size_t kBytesAboveRoot = 1024;
constexpr size_t kMaxVdsoBytes = 16 << 10;
// A loop that has gone on for so long with no new state runs at full speed until it returns.
constexpr uint64_t kMaxStaleSteps = 400;

class Tracer {
 public:
  explicit Tracer(const TraceOptions& options)
      : options_(options),
        machine_(options.arch),
        emulator_(machine_, options.command),
        shadow_(machine_, [this](uint64_t address) { return emulator_.word_at(address); }) {}

  Trace run() {
    const uint64_t vdso = auxiliary_value(AT_SYSINFO_EHDR);
    go_to_start();
    while (steps_ < options_.max_steps) {
      record();
      if (system_call_bytes() != 0 && machine_.is_exit(now())) break;
      if (is_worth_stepping()) {
        advance();
      } else {
        finish_call();
      }
    }
    if (goroutine_) note_other_roots();
    return {options_.arch, options_.vector_bytes, steps_,
            modules(vdso), std::move(states_),    std::move(blocks_)};
  }

 private:
  using Event = ShadowStack::Event;

  struct Callee {
    uint64_t calls = 0;
    unsigned dull_calls = 0;          // In a row.
    bool makes_system_calls = false;  // The next one may be exit.
  };

  // Of a state.
  struct Origin {
    uint64_t time = 0;
    std::vector<uint64_t> targets;  // Of a goroutine's calls, outermost first.
  };

  const Registers& now() const { return emulator_.registers(); }
  uint64_t sp() const { return now()[machine_.info.sp]; }

  uint32_t code_at(uint64_t address) {
    const auto [known, is_new] = code_.try_emplace(address);
    if (is_new) {
      known->second = emulator_.word_at(address);
      last_new_code_ = steps_;
    }
    return known->second;
  }

  unsigned system_call_bytes() { return machine_.system_call_bytes(code_at(now().pc()), now()); }

  // The auxiliary vector follows argc, the arguments and the environment.
  uint64_t auxiliary_value(uint64_t type) const {
    const uint64_t word = machine_.info.word_bytes;
    uint64_t address = sp() + (emulator_.word_at(sp()) + 2) * word;
    while (emulator_.word_at(address) != 0) address += word;
    for (address += word; emulator_.word_at(address) != AT_NULL; address += 2 * word) {
      if (emulator_.word_at(address) == type) return emulator_.word_at(address + word);
    }
    throw base::Error(fmt::format("qemu gave the program no auxiliary value {}", type));
  }

  void go_to_start() {
    const uint64_t start[] = {machine_.info.code_at(
        options_.root_function != 0 ? options_.root_function : auxiliary_value(AT_ENTRY))};
    if (now().pc() != start[0]) emulator_.run_to(start);
    if (options_.root_function != 0) shadow_.enter_root_function(now());
    if (options_.go_main != 0) goroutine_.emplace(machine_, emulator_, shadow_, options_.go_main);
  }

  void record() {
    State state = {.registers = now(), .stack = shadow_.stack_at(now().pc())};
    uint64_t key = sp();
    for (const uint64_t address : state.stack)
      key = std::rotl(key * 0x9e3779b97f4a7c15, 29) ^ address;
    if (!seen_.insert(key).second) return;
    last_new_state_ = steps_;
    // The agent reads what lies beyond the kernel's copy from the process.
    uint64_t live_bytes = 0;
    for (const ShadowStack::Call& call : shadow_.calls()) {
      if (call.sp > sp() && !are_on_different_stacks(call.sp, sp()))
        live_bytes = std::max(live_bytes, call.sp - sp());
    }
    state.blocks = copy_stack(std::max(kStackCopyBytes, live_bytes + kBytesAboveRoot));
    state.finished_root = shadow_.finished_root();
    state.has_left_its_stack = shadow_.has_left_its_stack();
    states_.push_back(std::move(state));
    origins_.push_back({.time = steps_});
    if (!goroutine_) return;
    for (const ShadowStack::Call& call : shadow_.calls())
      origins_.back().targets.push_back(call.target);
  }

  std::vector<uint32_t> copy_stack(size_t bytes) {
    const std::string memory = emulator_.read(sp() & -Trace::kBlockBytes, bytes);
    std::vector<uint32_t> numbers;
    for (size_t at = 0; at + Trace::kBlockBytes <= memory.size(); at += Trace::kBlockBytes) {
      const auto [block, is_new] =
          block_numbers_.try_emplace(memory.substr(at, Trace::kBlockBytes), block_numbers_.size());
      if (is_new) blocks_ += block->first;
      numbers.push_back(block->second);
    }
    return numbers;
  }

  bool is_worth_stepping() {
    if (shadow_.calls().empty() || emulator_.has_signal()) return true;
    const ShadowStack::Call& call = shadow_.calls().back();
    if (call.target == 0 || !call.keeps_sp) return true;
    if (call.time != steps_) return steps_ - last_new_state_ < kMaxStaleSteps;
    // Its first instruction has been recorded, which tests the return address of this call.
    Callee& callee = callees_[call.target];
    ++callee.calls;
    return callee.makes_system_calls || callee.dull_calls < options_.patience ||
           std::has_single_bit(callee.calls);
  }

  void finish_call() {
    const ShadowStack::Call& call = shadow_.calls().back();
    if (call.time != steps_) last_new_state_ = steps_;  // Its caller gets a fresh start.
    while (true) {
      emulator_.run_to({{call.return_address}});
      if (emulator_.has_signal())
        throw base::Error(fmt::format("a signal came unwatched at {:x}", now().pc()));
      if (goroutine_) goroutine_->follow_moved_stack();
      if (sp() >= call.sp) break;
      emulator_.step();  // It was a deeper call from the same place.
    }
    shadow_.keep(shadow_.calls().size() - 1);
    ++steps_;
  }

  void advance() {
    ++steps_;
    const Registers before = now();
    const uint32_t code = code_at(before.pc());
    if (emulator_.has_signal()) return enter_handler();
    const ShadowStack::Call call =
        shadow_.calls().empty() ? ShadowStack::Call{} : shadow_.calls().back();
    if (const unsigned bytes = system_call_bytes()) {
      // A step would take the next instruction too. sigreturn goes on where the signal came.
      emulator_.run_to({{before.pc() + bytes, call.return_address}});
      callees_[call.target].makes_system_calls = true;
    } else if (machine_.is_kernel_helper(before.pc())) {
      emulator_.run_to({{call.return_address}});
    } else {
      emulator_.step_over(code);
    }
    if (goroutine_ && goroutine_->follow_switch(before)) return;
    const size_t depth = shadow_.calls().size();
    const Event event =
        shadow_.follow(before, now(), machine_.instruction_bytes(code, before), steps_);
    if (event == Event::kReturn) {
      unsigned& dull_calls = callees_[call.target].dull_calls;
      dull_calls = last_new_code_ < call.time ? dull_calls + 1 : 0;
    }
    if (event != Event::kLanding) return;
    if (goroutine_)
      throw base::Error(fmt::format("the goroutine jumped from {:x} to {:x}, not to {:x}",
                                    before.pc(), now().pc(), call.return_address));
    note_destination(call.time, depth);
  }

  // The step that delivers a signal also runs the handler's first instruction.
  void enter_handler() {
    const Registers interrupted = now();
    emulator_.step();
    uint64_t trampoline = 0;
    if (machine_.info.has_link_register()) {
      trampoline = machine_.info.code_at(now()[machine_.info.link]);
    } else {
      const std::string_view load = machine_.info.signal_trampolines[0].load;
      for (uint64_t slot = sp(); emulator_.read(trampoline, load.size()) != load; slot += 8) {
        if (slot > interrupted[machine_.info.sp]) throw base::Error("a signal made no frame");
        trampoline = emulator_.word_at(slot);
      }
    }
    shadow_.enter_handler(interrupted, trampoline);
  }

  // The function that has just jumped was called at that time, and had that many callers.
  void note_destination(uint64_t time, size_t callers) {
    const Stack landing = shadow_.stack_at(now().pc());
    for (size_t i = states_.size(); i-- > 0 && origins_[i].time >= time;) {
      State& state = states_[i];
      if (!state.destination.empty() || state.stack.size() <= callers) continue;
      state.destination.assign(state.stack.begin(), state.stack.end() - callers);
      state.destination.insert(state.destination.end(), landing.begin(), landing.end());
    }
  }

  void note_other_roots() {
    for (size_t i = 0; i < states_.size(); ++i) {
      const std::vector<uint64_t>& targets = origins_[i].targets;
      for (size_t outer = 0; outer < targets.size(); ++outer) {
        if (goroutine_->switches_stacks(targets[outer]))
          states_[i].other_roots.push_back(targets.size() - outer);
      }
    }
  }

  // qemu has relocated the headers of its vDSO.
  std::vector<Module> modules(uint64_t vdso) const {
    std::vector<Module> modules = emulator_.modules();
    const std::string image = emulator_.read(vdso, kMaxVdsoBytes);
    if (const auto identity = base::read_elf_identity(base::read_from_memory(image)))
      modules.push_back({"[vdso]", vdso - identity->segments.at(0).link_address, image});
    return modules;
  }

  const TraceOptions& options_;
  const Machine machine_;
  Emulator emulator_;
  ShadowStack shadow_;
  std::optional<Goroutine> goroutine_;
  uint64_t steps_ = 0;
  uint64_t last_new_code_ = 0;
  uint64_t last_new_state_ = 0;
  std::unordered_map<uint64_t, uint32_t> code_;
  std::unordered_map<uint64_t, Callee> callees_;
  std::unordered_set<uint64_t> seen_;
  std::vector<State> states_;
  std::vector<Origin> origins_;
  std::string blocks_;
  std::unordered_map<std::string, uint32_t> block_numbers_;
};

}  // namespace

Trace trace_program(const TraceOptions& options) {
  return Tracer(options).run();
}

}  // namespace flame::truth
