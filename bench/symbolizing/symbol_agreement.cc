// Compares the symbolizer with llvm-symbolizer over whole binaries that have DWARF.
#include <iostream>
#include <span>

#include "host/profiling/binaries/elf_file.h"
#include "tests/host/profiling/symbolize/llvm_oracle.h"

namespace {

constexpr uint64_t kStepBytes = 16;
constexpr size_t kShownDifferences = 5;

void compare(const char* path) {
  const auto file = flame::host::binaries::ElfFile::open(path);
  const auto [compared, with_inlining, differences] =
      flame::test::compare_with_llvm(file, flame::test::function_addresses(*file, kStepBytes));
  std::cout << path << ": " << compared - differences.size() << " of " << compared
            << " addresses agree; " << with_inlining << " are in inlined code\n";
  for (size_t index = 0; index < differences.size();
       index += differences.size() / kShownDifferences + 1) {
    std::cout << differences[index] << "\n";
  }
}

}  // namespace

int main(int count, char** arguments) try {
  if (count < 2) {
    std::cerr << "usage: symbol_agreement FILE...\n";
    return 2;
  }
  for (const char* path : std::span(arguments + 1, count - 1)) compare(path);
} catch (const std::exception& failure) {
  std::cerr << failure.what() << "\n";
  return 1;
}
