#pragma once

#include <cstdint>
#include <filesystem>
#include <memory>
#include <optional>
#include <span>
#include <string>
#include <string_view>

#include "proto/elf_identity.h"

struct Elf;
struct Dwarf;

namespace flame {

// An open ELF file. For one thread at a time, as libdw is.
class ElfFile {
 public:
  // These throw Error unless it is an ELF program, library, debug file or kernel module.
  static std::shared_ptr<ElfFile> open(const std::filesystem::path& path);
  static std::shared_ptr<ElfFile> from_memory(std::string image, std::string name);
  // A kernel module with an address for each section, and its DWARF relocated to match. Its symbol
  // table is not, and so does not count.
  static std::shared_ptr<ElfFile> open_laid_out(const std::filesystem::path& module);

  ~ElfFile();

  const std::string& name() const;
  const ElfIdentity& identity() const;
  Elf* elf() const;
  // Opened on first use. Null where there is no DWARF section at all.
  Dwarf* dwarf() const;
  std::string_view image() const;

  // Whether a board supplied it, directly or through the cache. All files in memory are.
  bool is_from_board() const;
  void mark_as_from_board();

  // False for a split debug file, and for a file that is truncated.
  bool has_code() const;
  bool has_symbol_table() const;
  bool is_kernel_module() const;
  // Whether it has DWARF units that can be read, not just .debug_frame.
  bool has_debug_info() const;
  bool has_unreadable_debug_info() const;

  // dwz moves what several debug files share into a supplement, without which they are unreadable.
  struct Supplement {
    std::string path;
    std::string build_id;
  };
  std::optional<Supplement> missing_supplement() const;
  // Does nothing unless that file is the missing supplement.
  void offer_supplement(const std::filesystem::path& path);

  // The file's bytes from a link-time address to the end of its segment. Empty outside every
  // segment, and in a split debug file, which has headers for the code but not the code.
  std::span<const uint8_t> bytes_at(uint64_t link_address) const;

 private:
  struct State;
  explicit ElfFile(std::unique_ptr<State> state);
  std::unique_ptr<State> state_;
};

}  // namespace flame
