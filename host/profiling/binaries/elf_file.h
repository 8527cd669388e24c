#pragma once

#include <cstdint>
#include <cstdlib>
#include <filesystem>
#include <memory>
#include <optional>
#include <span>
#include <string>
#include <string_view>
#include <vector>

#include "common/base/elf_identity.h"

struct Elf;
struct Dwarf;
struct Dwfl;

namespace flame::host::binaries {

class SplitDwarf;

using SectionBuffers = std::vector<std::unique_ptr<void, decltype(&std::free)>>;

// An open ELF file. For one thread at a time, as libdw is.
class ElfFile {
 public:
  // These throw Error unless it is an ELF program, library, debug file or kernel module.
  static std::shared_ptr<ElfFile> open(const std::filesystem::path& path);
  static std::shared_ptr<ElfFile> from_memory(std::string image, std::string name);
  // A kernel module with an address for each section, and its DWARF relocated to match. Its symbol
  // table is not, and so does not count.
  static std::shared_ptr<ElfFile> open_laid_out(const std::filesystem::path& module);
  // A dwz supplement, a .dwo file or a .dwp package, which has DWARF but no identity.
  static std::shared_ptr<ElfFile> open_dwarf_only(const std::filesystem::path& path);

  ~ElfFile();

  const std::string& name() const { return name_; }
  const base::ElfIdentity& identity() const { return identity_; }
  Elf* elf() const { return elf_; }
  // Opened on first use. Null where there is no DWARF section at all.
  Dwarf* dwarf() const;
  std::string_view image() const { return {image_.data(), image_.size()}; }

  // Whether a board supplied it, directly or through the cache. All files in memory are.
  bool is_from_board() const { return is_from_board_; }
  void mark_as_from_board() { is_from_board_ = true; }

  // False for a split debug file, and for a file that is truncated.
  bool has_code() const { return has_code_; }
  bool has_symbol_table() const { return has_symbol_table_; }
  bool is_kernel_module() const { return is_kernel_module_; }
  // Whether it has DWARF units that can be read, not just .debug_frame.
  bool has_debug_info() const;
  bool has_unreadable_debug_info() const;
  bool has_debug_frame() const;
  // For a file whose DWARF was read before, and had no split units. Until dwarf() is called, every
  // answer then comes from its headers, and nothing is unpacked.
  void presume_sound() { is_presumed_sound_ = true; }
  bool is_presumed_sound() const { return is_presumed_sound_ && !tried_dwarf_; }

  // dwz moves what several debug files share into a supplement, without which they are unreadable.
  struct Supplement {
    std::string path;
    std::string build_id;
  };
  std::optional<Supplement> missing_supplement() const;
  // Does nothing unless that file is the missing supplement.
  void offer_supplement(const std::filesystem::path& path);

  // Where the units that -gsplit-dwarf left out of its DWARF are. Sought on first use.
  SplitDwarf& split_dwarf() const;

  // Takes the addresses of another copy of this build, such as a prelinked one. Its headers,
  // symbols, identity() and bytes_at() then all have those addresses.
  void move_to(const std::vector<base::LoadSegment>& segments);
  // What to add to an address that is stored in a section's content, as in DWARF, a relocation or
  // the dynamic section. It wraps, and is almost always 0.
  uint64_t moved_by() const { return moved_by_; }

  // The file's bytes from a link-time address to the end of its segment. Empty outside every
  // segment, and in a split debug file, which has headers for the code but not the code.
  std::span<const uint8_t> bytes_at(uint64_t link_address) const;

 private:
  ElfFile();
  void map(const std::filesystem::path& path);
  void parse();
  void read_sections();
  std::optional<Supplement> named_supplement() const;
  void attach_supplement() const;

  std::string name_;
  std::string owned_image_;
  std::span<char> image_;
  bool is_mapped_ = false;
  bool is_from_board_ = false;
  base::ElfIdentity identity_;
  Dwfl* layout_ = nullptr;  // If set, it owns the next two.
  Elf* elf_ = nullptr;
  mutable Dwarf* dwarf_ = nullptr;
  mutable std::shared_ptr<ElfFile> supplement_;
  mutable std::unique_ptr<SplitDwarf> split_dwarf_;
  mutable SectionBuffers section_buffers_;
  uint64_t moved_by_ = 0;
  mutable bool tried_dwarf_ = false;
  bool is_kernel_module_ = false;
  bool has_code_ = false;
  bool has_symbol_table_ = false;
  bool has_debug_info_section_ = false;
  bool has_debug_frame_section_ = false;
  bool is_presumed_sound_ = false;
  bool needs_dwarf5_supplement_ = false;  // libdw would read it with names missing.
};

// Files on the workstation that are verified to belong to one build, and agree on its addresses.
struct BinaryFiles {
  // Has the loaded segments: the instructions and .eh_frame. Null if no such file was found.
  std::shared_ptr<ElfFile> code;
  // All of them, `code` included, the richest first: DWARF, then a symbol table, then neither.
  std::vector<std::shared_ptr<ElfFile>> all;
};

}  // namespace flame::host::binaries
