#include "tests/host/profiling/unwind/assembled_program.h"

#include <elf.h>

#include <cstring>
#include <sstream>

namespace flame::test {
namespace {

struct Target {
  std::string prefix;
  std::string start;
  int pc = 0;
  int sp = 0;
};

Target target_of(arch::Arch arch) {
  if (arch == arch::Arch::kRiscv64)
    return {"riscv64-linux-gnu-", "_start: jal main\nroot: ebreak\n", 0, 2};
  if (arch == arch::Arch::kAarch64)
    return {"aarch64-linux-gnu-", "_start: bl main\nroot: brk #0\n", 32, 31};
  if (arch == arch::Arch::kArmv7) {
    return {"arm-linux-gnueabihf-",
            ".syntax unified; .thumb; .thumb_func\n_start: blx r0\nroot: udf #0\n", 15, 13};
  }
  return {"x86_64-linux-gnu-",
          "_start: .cfi_startproc; .cfi_undefined rip; call main\nroot: hlt; .cfi_endproc\n", 8, 7};
}

std::string_view bytes_of(const std::vector<uint64_t>& words) {
  return {reinterpret_cast<const char*>(words.data()), words.size() * 8};
}

template <typename Header>
void clear_section_fields(std::string& image) {
  Header header;
  std::memcpy(&header, image.data(), sizeof header);
  header.e_shoff = header.e_shnum = header.e_shstrndx = 0;
  std::memcpy(image.data(), &header, sizeof header);
}

}  // namespace

AssembledProgram::AssembledProgram(arch::Arch arch, const std::string& source,
                                   const Arguments& flags)
    : arch_(arch) {
  const Target target = target_of(arch);
  const TempDir directory;
  write_file(directory / "program.s", ".globl _start\n" + target.start + source + "\n");
  Arguments command = {target.prefix + "gcc",  "-nostdlib", "-static", "-o", directory / "program",
                       directory / "program.s"};
  command.insert(command.end(), flags.begin(), flags.end());
  output_of(command);
  std::istringstream symbols(
      output_of({target.prefix + "nm", "--defined-only", directory / "program"}));
  std::string kind;
  std::string name;
  for (uint64_t value = 0; symbols >> std::hex >> value >> kind >> name;) labels_[name] = value;
  output_of({target.prefix + "strip", "--keep-section=.debug_frame", directory / "program"});
  image_ = read_file(directory / "program");
}

void AssembledProgram::remove_section_headers() {
  if (arch_ == arch::Arch::kArmv7) return clear_section_fields<Elf32_Ehdr>(image_);
  clear_section_fields<Elf64_Ehdr>(image_);
}

uint64_t AssembledProgram::resolve(const Word& word) const {
  return word.index() == 0 ? std::get<0>(word) : address(std::get<1>(word));
}

std::string AssembledProgram::label_at(uint64_t lookup_address) const {
  for (const uint64_t wanted : {lookup_address, lookup_address + 1}) {
    for (const auto& [name, value] : labels_) {
      if (value == wanted) return name;
    }
  }
  return std::to_string(lookup_address);
}

host::unwind::RuleSource AssembledProgram::rules() const {
  const std::shared_ptr<host::binaries::ElfFile> file =
      host::binaries::ElfFile::from_memory(image_, "program");
  return {arch_, [file] { return host::binaries::BinaryFiles{file, {file}}; }};
}

std::string AssembledProgram::function_of(const std::string& label) const {
  host::unwind::RuleSource source = rules();
  return label_at(host::unwind::function_start(source, address(label)).value_or(0));
}

std::string AssembledProgram::unwind(const Moment& moment) const {
  const Target target = target_of(arch_);
  std::vector<uint64_t> registers(33);
  registers[target.pc] = address(moment.at);
  registers[target.sp] = kStack;
  for (const auto& [number, word] : moment.registers) registers.at(number) = resolve(word);
  const bool is_32_bit = arch_ == arch::Arch::kArmv7;
  std::string stack(moment.stack_bytes, '\0');
  for (const auto& [offset, word] : moment.stack) {
    const uint64_t value = resolve(word);
    std::memcpy(&stack.at(offset), &value, is_32_bit ? 4 : 8);
  }
  std::vector<uint64_t> chain;
  for (const Word& word : moment.kernel_walk) chain.push_back(resolve(word));

  host::unwind::RuleSource source = rules();
  const auto regions =
      host::unwind::RegionTree().with({.start = 0x10000, .end = 0x1000000, .rules = &source});
  const host::unwind::UserState state{
      is_32_bit ? 0xffffU : 0x1ffffffffU, bytes_of(registers), stack, {}, moment.vector_bytes};
  std::vector<host::unwind::UnwoundFrame> frames;
  const host::unwind::StackEnd end =
      chain.empty() ? host::unwind::unwind(arch_, state, regions, frames)
                    : host::unwind::repair_callchain(arch_, chain, state, regions, frames);

  std::string text;
  for (const host::unwind::UnwoundFrame& frame : frames) {
    text += (text.empty() ? "" : " ") + label_at(frame.lookup_address) +
            (frame.found_by == host::unwind::FoundBy::kFramePointer ? "?" : "");
  }
  const char* const endings[] = {
      "",           " !copy ended",   " !code missing",     " !no rule",  " !bad caller",
      " !too deep", " !no registers", " !no vector length", " !switching"};
  return text + endings[static_cast<int>(end)];
}

}  // namespace flame::test
