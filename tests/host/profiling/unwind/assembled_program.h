#pragma once

#include <cstdint>
#include <map>
#include <optional>
#include <string>
#include <variant>
#include <vector>

#include "host/profiling/unwind/unwinder.h"
#include "tests/support/files.h"
#include "tests/support/process.h"

namespace flame::test {

constexpr uint64_t kStack = 0x7ef00000;

// A number, or a label's address.
using Word = std::variant<uint64_t, std::string>;

struct Moment {
  std::string at;
  std::map<int, Word> registers;  // Numbered as in asm/perf_regs.h. The sp is kStack.
  std::map<size_t, Word> stack;   // By offset from the sp.
  size_t stack_bytes = 32768;
  std::vector<Word> kernel_walk;
  uint32_t vector_bytes = 0;
};

// A static program with no symbols, whose labels the test still knows. Its _start calls `main` and
// would resume at the label `root`.
class AssembledProgram {
 public:
  AssembledProgram(arch::Arch arch, const std::string& source, const Arguments& flags = {});

  uint64_t address(const std::string& label) const { return labels_.at(label); }
  void remove_section_headers();

  // The labels at which the frames stand, with "?" after a guess, then "!" and why a stack was cut.
  std::string unwind(const Moment& moment) const;
  // The label at which the function begins that holds this one.
  std::string function_of(const std::string& label) const;

 private:
  host::unwind::RuleSource rules() const;
  uint64_t resolve(const Word& word) const;
  std::string label_at(uint64_t lookup_address) const;

  arch::Arch arch_;
  std::string image_;
  std::map<std::string, uint64_t> labels_;
};

}  // namespace flame::test
