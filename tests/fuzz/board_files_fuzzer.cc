// What the agent, as root, reads from files that any user controls: a program and its unwind
// tables, or else a text, taken in turn for a perf map, a list of mappings, kallsyms and a name.

#include <elf.h>
#include <sys/mman.h>
#include <sys/prctl.h>

#include <algorithm>
#include <cstdlib>

#include "agent/os/system.h"
#include "agent/perf/registers.h"
#include "agent/record/off_cpu/proc_thread_state.h"
#include "agent/symbols/kernel_symbols.h"
#include "agent/symbols/perf_map.h"
#include "agent/target/processes.h"
#include "agent/unwind/stack_walk.h"
#include "common/base/elf_identity.h"
#include "common/base/strings.h"

namespace flame {
namespace {

constexpr uint64_t kCodeAt = 0x400000;
constexpr uint64_t kStackAt = 0x7ff00000;
constexpr size_t kStackWords = 128;
constexpr uint64_t kWalks = 48;

void require(bool condition) {
  if (!condition) std::abort();
}

// Addresses in the code and on the stack, and data, as the end of the file chooses.
std::string stack_from(std::string_view image, const base::LoadSegment& code) {
  std::string stack;
  for (size_t i = 0; i < kStackWords; ++i) {
    const uint64_t choice = static_cast<uint8_t>(image[image.size() - 1 - i % image.size()]) + i;
    uint64_t word =
        kCodeAt + code.file_offset + choice * 7 % std::max<uint64_t>(code.file_bytes, 1);
    if (choice % 4 == 2) word = kStackAt + 8 * choice;
    if (choice % 16 == 15) word = ~choice;
    stack.append(reinterpret_cast<const char*>(&word), sizeof word);
  }
  return stack;
}

void walk_from_many_places(std::string_view image, const base::LoadSegment& segment) {
  agent::unwind::FrameRules rules([&](uint32_t /*binary*/, uint64_t offset, size_t bytes) {
    return std::string(image.substr(std::min<uint64_t>(offset, image.size()), bytes));
  });
  const agent::unwind::MappedCode code{kCodeAt, kCodeAt + image.size(), 0, 1};
  wire::Sample sample;
  sample.set_register_mask(arch::kNative.sampled_mask);
  sample.set_stack(stack_from(image, segment));
  wire::BoardStack stack;
  for (uint64_t walk = 0; walk < kWalks; ++walk) {
    sample.clear_registers();
    for (int number = 0; number < 64; ++number) {
      if ((arch::kNative.sampled_mask >> number & 1) == 0) continue;
      uint64_t value = kStackAt + (number == agent::perf::kStackPointer ? 0 : 16 * number);
      if (number == agent::perf::kProgramCounter) {
        value = kCodeAt + segment.file_offset + segment.file_bytes / kWalks * walk;
      }
      sample.mutable_registers()->append(reinterpret_cast<const char*>(&value), sizeof value);
    }
    agent::unwind::walk_stack(sample, {&code, 1}, rules, stack);
    require(!stack.frames.empty() && stack.frames.size() <= wire::BoardStack::kMaxFrames);
    // No word of the stack but an address of code may come out.
    for (size_t i = 1; i < stack.frames.size(); ++i) {
      require(wire::address_of(stack.frames[i]) - code.start <= image.size());
    }
  }
}

void take_as_program(std::string_view image) {
  const base::ReadAt read = base::read_from_memory(image);
  require(base::read_interpreter(read).find('\0') == std::string::npos);
  const size_t hash_bytes = base::read_code_hash(read).size();
  const std::optional<base::ElfIdentity> identity = base::read_elf_identity(read);
  require(hash_bytes == 0 || (hash_bytes == 32 && identity));
  if (!identity) return;
  const auto code = std::ranges::find_if(identity->segments, &base::LoadSegment::executable);
  if (code != identity->segments.end()) walk_from_many_places(image, *code);
}

void take_as_name(const std::string& name) {
  static const pid_t pid = ::getpid();
  static const std::optional<uint64_t> ticks = agent::target::start_ticks(pid);
  ::prctl(PR_SET_NAME, name.c_str());
  require(ticks && agent::target::start_ticks(pid) == ticks &&
          agent::target::process_of(pid) == pid);
  require(agent::off_cpu::read_proc_thread_state(pid, pid).state ==
          agent::off_cpu::ProcThreadState::State::kRunnable);
}

// As if each part of a kept table had been overwritten in turn.
void take_as_kept_part(std::string_view text, const agent::symbols::KernelSymbols& whole) {
  std::vector<uint64_t> aligned(text.size() / 8 + 1);
  text.copy(reinterpret_cast<char*>(aligned.data()), text.size());
  for (size_t i = 0; i < whole.parts().size(); ++i) {
    auto parts = whole.parts();
    parts[i] = {reinterpret_cast<const char*>(aligned.data()), text.size()};
    const agent::symbols::KernelSymbols symbols(parts, nullptr);
    for (const uint64_t address : {whole.anchor_address() + 1, aligned.front() + 1}) {
      const auto symbol = symbols.find(address);
      require(!symbol ||
              (address - symbol->start < symbol->length && symbol->index < symbols.size()));
    }
  }
}

void take_as_text(std::string_view text) {
  const base::UniqueFd file(::memfd_create("text", MFD_CLOEXEC));
  agent::symbols::PerfMap map;
  int64_t entries = 0;
  const agent::symbols::PerfMap::Changes changes{
      [&](agent::symbols::PerfMap::Entry&) { ++entries; },
      [&](const agent::symbols::PerfMap::Entry&) { require(--entries >= 0); }};
  const size_t half = text.size() / 2;
  for (const std::string_view part : {text.substr(0, half), text.substr(half)}) {
    require(::write(file.get(), part.data(), part.size()) == std::ssize(part));
    map.read(
        file.get(), [] { return 1; }, part.data() != text.data(), changes);
  }
  const agent::symbols::KernelSymbols symbols("/proc/self/fd/" + std::to_string(file.get()));
  for (std::string_view line : base::split(text, "\n")) {
    require(line.ends_with(agent::target::split_maps_line(line).mapping.path));
    const uint64_t address = agent::os::parse_hex(agent::os::take_word(line)).value_or(0) + 1;
    if (const agent::symbols::PerfMap::Entry* entry = map.find(address)) {
      require(entry->start <= address && address < entry->end && !entry->name.empty());
    }
    if (const auto symbol = symbols.find(address)) {
      require(address - symbol->start < symbol->length && symbol->index < symbols.size());
    }
  }
  take_as_kept_part(text, symbols);
  take_as_name(std::string(text.substr(0, 15)));
}

}  // namespace
}  // namespace flame

extern "C" int LLVMFuzzerTestOneInput(const uint8_t* data, size_t size) {
  const std::string_view bytes(reinterpret_cast<const char*>(data), size);
  if (bytes.starts_with(ELFMAG)) {
    flame::take_as_program(bytes);
  } else {
    flame::take_as_text(bytes);
  }
  return 0;
}
