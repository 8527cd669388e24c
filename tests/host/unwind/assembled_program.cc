#include "tests/host/unwind/assembled_program.h"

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

Target target_of(Arch arch) {
  if (arch == Arch::kRiscv64)
    return {"riscv64-linux-gnu-", "_start: jal main\nroot: ebreak\n", 0, 2};
  if (arch == Arch::kAarch64)
    return {"aarch64-linux-gnu-", "_start: bl main\nroot: brk #0\n", 32, 31};
  return {"x86_64-linux-gnu-",
          "_start: .cfi_startproc; .cfi_undefined rip; call main\nroot: hlt; .cfi_endproc\n", 8, 7};
}

std::string_view bytes_of(const std::vector<uint64_t>& words) {
  return {reinterpret_cast<const char*>(words.data()), words.size() * 8};
}

}  // namespace

AssembledProgram::AssembledProgram(Arch arch, const std::string& source, const Arguments& flags)
    : arch_(arch) {
  const Target target = target_of(arch);
  const TempDir folder;
  write_file(folder / "program.s", ".globl _start\n" + target.start + source + "\n");
  Arguments command = {target.prefix + "gcc", "-nostdlib",         "-static", "-o",
                       folder / "program",    folder / "program.s"};
  command.insert(command.end(), flags.begin(), flags.end());
  output_of(command);
  std::istringstream symbols(
      output_of({target.prefix + "nm", "--defined-only", folder / "program"}));
  std::string kind;
  std::string name;
  for (uint64_t value = 0; symbols >> std::hex >> value >> kind >> name;) labels_[name] = value;
  output_of({target.prefix + "strip", "--keep-section=.debug_frame", folder / "program"});
  image_ = read_file(folder / "program");
}

void AssembledProgram::remove_section_headers() {
  Elf64_Ehdr header;
  std::memcpy(&header, image_.data(), sizeof header);
  header.e_shoff = header.e_shnum = header.e_shstrndx = 0;
  std::memcpy(image_.data(), &header, sizeof header);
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

std::string AssembledProgram::unwind(const Moment& moment) const {
  const Target target = target_of(arch_);
  std::vector<uint64_t> registers(33);
  registers[target.pc] = address(moment.at);
  registers[target.sp] = kStack;
  for (const auto& [number, word] : moment.registers) registers.at(number) = resolve(word);
  std::vector<uint64_t> stack(moment.stack_bytes / 8);
  for (const auto& [offset, word] : moment.stack) stack.at(offset / 8) = resolve(word);
  std::vector<uint64_t> chain;
  for (const Word& word : moment.kernel_walk) chain.push_back(resolve(word));

  const std::shared_ptr<ElfFile> file = ElfFile::from_memory(image_, "program");
  RuleSource rules(arch_, [&] { return BinaryFiles{file, {file}}; });
  const CodeRegion regions[] = {{.start = 0x10000, .end = 0x1000000, .rules = &rules}};
  const UserState state{0x1ffffffff, bytes_of(registers), bytes_of(stack)};
  std::vector<UnwoundFrame> frames;
  const StackEnd end = chain.empty() ? flame::unwind(arch_, state, regions, frames)
                                     : repair_kernel_walk(arch_, chain, state, regions, frames);

  std::string text;
  for (const UnwoundFrame& frame : frames) {
    text += (text.empty() ? "" : " ") + label_at(frame.lookup_address) +
            (frame.found_by == FoundBy::kFramePointer ? "?" : "");
  }
  const char* const endings[] = {
      "",           " !copy ended",  " !code missing", " !no rule", " !bad caller",
      " !too deep", " !no registers"};
  return text + endings[static_cast<int>(end)];
}

}  // namespace flame::test
