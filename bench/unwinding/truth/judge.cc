#include "bench/unwinding/truth/judge.h"

#include <fmt/format.h>
#include <gelf.h>

#include <deque>
#include <map>
#include <set>

#include "agent/record/stacks/stack_scrubber.h"
#include "host/profiling/unwind/unwinder.h"

namespace flame::truth {
namespace {

namespace unwind = host::unwind;
using host::binaries::BinaryFiles;
using host::binaries::ElfFile;

constexpr size_t kListedFrames = 4;
constexpr uint64_t kPageBytes = 4096;

class Judge {
 public:
  Judge(const Trace& trace, Files files) : trace_(trace), info_(arch::arch_info(trace.arch)) {
    for (const Module& module : trace.modules) add(module, files);
  }

  Judgement run() {
    std::vector<Outcome> outcomes;
    std::set<Place> erased;
    for (const State& state : trace_.states) {
      const Outcome& outcome = outcomes.emplace_back(outcome_of(state));
      if (outcome.verdict == Verdict::kErased && !state.has_left_its_stack)
        erased.insert(last_place(state, outcome));
    }
    Judgement judgement;
    for (size_t i = 0; i < outcomes.size(); ++i) {
      const State& state = trace_.states[i];
      Outcome& outcome = outcomes[i];
      // Code that was seen to keep no return address keeps none, whatever a stale word may equal.
      if (outcome.verdict == Verdict::kTruncated && erased.contains(last_place(state, outcome)))
        outcome.verdict = Verdict::kErased;
      ++judgement.counts[static_cast<size_t>(outcome.verdict)];
      if (outcome.verdict == Verdict::kTruncated || outcome.verdict == Verdict::kFalse)
        note_fault(state, outcome);
    }
    for (const auto& [key, fault] : faults_)
      judgement.faults.push_back(fmt::format("{} x{}{}", fault.title, fault.count, fault.example));
    return judgement;
  }

 private:
  struct Fault {
    std::string title;
    std::string example;
    size_t count = 0;
  };

  struct Outcome {
    Stack got;
    std::vector<unwind::FoundBy> found_by;
    unwind::StackEnd end{};
    Verdict verdict{};
  };

  Outcome outcome_of(const State& state) {
    Outcome outcome = {.end = unwind_sample(state)};
    for (const unwind::UnwoundFrame& frame : frames_) {
      outcome.got.push_back(frame.lookup_address);
      outcome.found_by.push_back(frame.found_by);
    }
    outcome.verdict =
        judge_stack(trace_, state, outcome.got, outcome.end == unwind::StackEnd::kRoot);
    return outcome;
  }

  using Place = std::pair<uint64_t, bool>;  // An address, and whether it is the sampled one.
  static Place last_place(const State& state, const Outcome& outcome) {
    return {state.stack[std::min(outcome.got.size(), state.stack.size()) - 1],
            outcome.got.size() == 1};
  }

  void add(const Module& module, Files files) {
    const auto code = module.image.empty() ? ElfFile::open(module.path)
                                           : ElfFile::from_memory(module.image, module.path);
    BinaryFiles found = {code, {code}};
    const std::string full = module.path + ".full";
    named_.push_back(std::filesystem::exists(full) ? ElfFile::open(full) : code);
    if (files == Files::kUnstripped && named_.back() != code)
      found.all.insert(found.all.begin(), named_.back());
    unwind::RuleSource& rules = rules_.emplace_back(trace_.arch, [found] { return found; });
    for (const base::LoadSegment& segment : code->identity().segments) {
      if (!segment.executable) continue;
      const uint64_t address = module.bias + segment.link_address;
      const uint64_t start = address & -kPageBytes;
      const uint64_t end = (address + segment.file_bytes + kPageBytes - 1) & -kPageBytes;
      regions_ = regions_.with(
          {start, end, module.bias, &rules, static_cast<uint32_t>(named_.size() - 1)});
      scrubber_.add_code(1, start, end - start);
    }
  }

  template <typename Word>
  void scrub(std::string& registers, std::string& stack, const Registers& values) {
    agent::stacks::scrub<Word>(stack, values[info_.sp], scrubber_.kept());
    scrubber_.scrub_registers<Word>(registers, values[info_.sp], values.pc());
  }

  unwind::StackEnd unwind_sample(const State& state) {
    std::string registers;
    for (size_t number = 0; number < info_.perf_registers.size(); ++number) {
      if ((info_.sampled_mask >> number & 1) == 0) continue;
      const arch::Register reg = info_.perf_registers[number];
      const uint64_t value = reg != arch::kRegNone ? state.registers[reg] : 0;
      registers.append(reinterpret_cast<const char*>(&value), sizeof value);
    }
    std::string stack = trace_.memory_of(state);
    if (info_.is_32_bit()) {
      scrub<uint32_t>(registers, stack, state.registers);
    } else {
      scrub<uint64_t>(registers, stack, state.registers);
    }
    const unwind::UserState sample = {.register_mask = info_.sampled_mask,
                                      .registers = registers,
                                      .stack = stack,
                                      .vector_bytes = trace_.vector_bytes};
    return unwind::unwind(trace_.arch, sample, regions_, frames_);
  }

  std::string describe(uint64_t address, bool is_return) const {
    const unwind::CodeRegion* region = regions_.find(address);
    if (region == nullptr) return fmt::format("{:x}", address);
    const ElfFile& file = *named_[region->tag];
    const uint64_t linked = address - region->load_bias;
    const std::string symbol = symbol_at(file, linked - is_return);
    return fmt::format("{}:{:x}{}", std::filesystem::path(file.name()).filename().string(), linked,
                       symbol.empty() ? "" : "<" + symbol + ">");
  }

  // The fault is in the rule of the last frame that was right.
  void note_fault(const State& state, const Outcome& outcome) {
    const auto& [got, found_by, end, verdict] = outcome;
    const Stack& stack = state.stack;
    size_t last = 0;
    while (last + 1 < std::min(got.size(), stack.size()) && stack[last + 1] - got[last + 1] <= 1)
      ++last;
    Fault& fault = faults_[{verdict, stack[last], last != 0}];
    if (fault.count++ != 0) return;
    fault.title = fmt::format("{} at {} {}{}", verdict == Verdict::kFalse ? "FALSE" : "truncated",
                              last == 0 ? "pc" : "return address", describe(stack[last], last != 0),
                              state.destination.empty() ? "" : " (in a jump)");
    if (last != 0) fault.example = "\n    pc   " + describe(stack[0], false);
    fault.example += "\n    got ";
    for (size_t i = last + 1; i < std::min(got.size(), last + kListedFrames); ++i) {
      fault.example += fmt::format(" {} (FoundBy {})", describe(got[i] + 1, true),
                                   static_cast<int>(found_by[i]));
    }
    fault.example +=
        fmt::format(" [{} frames, StackEnd {}]\n    true", got.size(), static_cast<int>(end));
    for (size_t i = last + 1; i < std::min(stack.size(), last + kListedFrames); ++i)
      fault.example += " " + describe(stack[i], true);
    fault.example += fmt::format(" [{} frames]", stack.size());
  }

  const Trace& trace_;
  const arch::ArchInfo& info_;
  std::vector<std::shared_ptr<ElfFile>> named_;  // By a region's tag.
  std::deque<unwind::RuleSource> rules_;
  unwind::RegionTree regions_;
  agent::stacks::StackScrubber scrubber_;
  std::vector<unwind::UnwoundFrame> frames_;
  std::map<std::tuple<Verdict, uint64_t, bool>, Fault> faults_;
};

}  // namespace

std::string symbol_at(const ElfFile& file, uint64_t address) {
  const arch::ArchInfo& info = arch::arch_info(file.identity().arch);
  for (Elf_Scn* section = nullptr; (section = elf_nextscn(file.elf(), section)) != nullptr;) {
    GElf_Shdr header;
    gelf_getshdr(section, &header);
    if (header.sh_type != SHT_SYMTAB && header.sh_type != SHT_DYNSYM) continue;
    Elf_Data* data = elf_getdata(section, nullptr);
    GElf_Sym symbol;
    for (int i = 0; gelf_getsym(data, i, &symbol) != nullptr; ++i) {
      const uint64_t offset = address - info.code_at(symbol.st_value);
      if (GELF_ST_TYPE(symbol.st_info) == STT_FUNC && offset < symbol.st_size)
        return fmt::format("{:.60}+{}", elf_strptr(file.elf(), header.sh_link, symbol.st_name),
                           offset);
    }
  }
  return "";
}

Judgement judge_trace(Trace trace, Files files) {
  mark_rewritten_frames(trace);
  return Judge(trace, files).run();
}

}  // namespace flame::truth
