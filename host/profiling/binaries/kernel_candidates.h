#pragma once

#include <filesystem>
#include <string>

#include "host/profiling/binaries/binary_finder.h"
#include "host/profiling/binaries/elf_index.h"

namespace flame::host::binaries {

// Throws Error, with the remedy, unless it is an ELF file.
void check_vmlinux(const std::filesystem::path& path);

// The files considered for the kernel or one module. Only a build id proves one to be the board's,
// since the running code is patched and cannot be read.
class KernelCandidates {
 public:
  KernelCandidates(std::string name, std::string build_id)
      : name_(std::move(name)), build_id_(std::move(build_id)) {}

  // True if it has the build id, or a name that the user would expect to match.
  bool is_worth_a_look(const IndexedFile& file) const;
  // Returns whether it is of this build.
  bool consider(const std::filesystem::path& path);
  const FoundBinary& result() const { return found_; }

 private:
  void accept(std::shared_ptr<ElfFile> file);

  std::string name_;
  std::string build_id_;
  FoundBinary found_;
};

}  // namespace flame::host::binaries
