#include "host/profiling/binaries/elf_file.h"

#include <elfutils/libdw.h>
#include <elfutils/libdwelf.h>
#include <elfutils/libdwfl.h>
#include <fcntl.h>
#include <gelf.h>
#include <sys/mman.h>
#include <sys/stat.h>

#include <algorithm>

#include "common/base/error.h"
#include "common/base/unique_fd.h"
#include "host/profiling/binaries/elf_sections.h"
#include "host/profiling/binaries/packed_sections.h"
#include "host/profiling/binaries/prelink.h"
#include "host/profiling/binaries/split_dwarf.h"

namespace flame::host::binaries {
namespace {

base::Error not_elf_error(const std::string& name) {
  return base::Error(name + " is not an ELF program, library or debug file");
}

// perf inject --jit gives each function's file that function as its entry point, where the unwinder
// would end the stack. A shared object with no dynamic segment can never be started.
void clear_false_entry_point(Elf* elf) {
  GElf_Ehdr header;
  if (gelf_getehdr(elf, &header) == nullptr || header.e_type != ET_DYN) return;
  GElf_Phdr segment;
  for (int index = 0; gelf_getphdr(elf, index, &segment) != nullptr; ++index) {
    if (segment.p_type == PT_DYNAMIC) return;
  }
  header.e_entry = 0;
  gelf_update_ehdr(elf, &header);
}

}  // namespace

ElfFile::ElfFile() = default;

ElfFile::~ElfFile() {
  if (layout_ != nullptr) {
    dwfl_end(layout_);
    return;
  }
  dwarf_end(dwarf_);
  elf_end(elf_);
  if (is_mapped_) ::munmap(image_.data(), image_.size());
}

void ElfFile::parse() {
  auto found = base::read_elf_identity(base::read_from_memory(image()));
  elf_version(EV_CURRENT);
  elf_ = elf_memory(image_.data(), image_.size());
  if (elf_ != nullptr && is_from_board_) check_section_sizes(elf_, image_.size());
  if (!found) found = identity_without_program_headers(elf_);
  if (elf_ != nullptr && !found) {
    read_sections();
    identity_.build_id = build_id_from_sections(elf_);
    if (is_kernel_module_) return;
  }
  if (!found || elf_kind(elf_) != ELF_K_ELF) throw not_elf_error(name_);
  identity_ = std::move(*found);

  const auto is_code = [](const base::LoadSegment& s) { return s.executable && s.file_bytes > 0; };
  const auto is_whole = [&](const base::LoadSegment& s) {
    return s.file_bytes == 0 || s.file_offset + s.file_bytes <= image_.size();
  };
  has_code_ = std::ranges::any_of(identity_.segments, is_code) &&
              std::ranges::all_of(identity_.segments, is_whole);
  read_sections();
  if (has_code_) clear_false_entry_point(elf_);

  // A note may be in no segment, and eu-strip leaves a debug file with the program's own headers,
  // which point at other bytes.
  if (identity_.build_id.empty()) identity_.build_id = build_id_from_sections(elf_);
}

void ElfFile::read_sections() {
  bool has_instructions = false;
  bool lacks_instructions = false;
  for (const auto& [section_name, header, handle] : sections_of(elf_)) {
    has_symbol_table_ |= header.sh_type == SHT_SYMTAB;
    has_debug_info_section_ |= section_name == ".debug_info" || section_name == ".zdebug_info";
    has_debug_frame_section_ |= section_name.ends_with("debug_frame");
    needs_dwarf5_supplement_ |= section_name == ".debug_sup";
    is_kernel_module_ |= section_name == ".gnu.linkonce.this_module";
    if ((header.sh_flags & SHF_EXECINSTR) == 0) continue;
    (header.sh_type == SHT_NOBITS ? lacks_instructions : has_instructions) = true;
  }
  if (lacks_instructions && !has_instructions) has_code_ = false;
}

void ElfFile::map(const std::filesystem::path& path) {
  name_ = path.string();
  // O_NONBLOCK, or a FIFO would wait for a writer.
  const base::UniqueFd fd(::open(path.c_str(), O_RDONLY | O_CLOEXEC | O_NONBLOCK));
  struct stat status {};
  if (!fd || ::fstat(fd.get(), &status) != 0) throw base::errno_error("cannot open " + name_);
  if (!S_ISREG(status.st_mode) || status.st_size == 0) throw not_elf_error(name_);

  // A mapping needs no descriptor kept. libelf rewrites a section's header as it decompresses it.
  const auto bytes = static_cast<size_t>(status.st_size);
  void* mapping =
      ::mmap(nullptr, bytes, PROT_READ | PROT_WRITE, MAP_PRIVATE | MAP_NORESERVE, fd.get(), 0);
  if (mapping == MAP_FAILED) throw base::errno_error("cannot map " + name_);
  image_ = {static_cast<char*>(mapping), bytes};
  is_mapped_ = true;
}

std::shared_ptr<ElfFile> ElfFile::open(const std::filesystem::path& path) {
  std::shared_ptr<ElfFile> file(new ElfFile);
  file->map(path);
  file->parse();
  return file;
}

std::shared_ptr<ElfFile> ElfFile::from_memory(std::string image, std::string name) {
  std::shared_ptr<ElfFile> file(new ElfFile);
  file->name_ = std::move(name);
  file->owned_image_ = std::move(image);
  file->image_ = file->owned_image_;
  file->is_from_board_ = true;
  file->parse();
  return file;
}

std::shared_ptr<ElfFile> ElfFile::open_laid_out(const std::filesystem::path& module) {
  static const Dwfl_Callbacks callbacks = {.find_debuginfo = [](auto...) { return -1; },
                                           .section_address = dwfl_offline_section_address};
  std::shared_ptr<ElfFile> file(new ElfFile);
  file->name_ = module.string();
  file->layout_ = dwfl_begin(&callbacks);
  Dwfl_Module* laid_out = dwfl_report_offline(file->layout_, "", module.c_str(), -1);
  dwfl_report_end(file->layout_, nullptr, nullptr);
  Dwarf_Addr bias = 0;
  file->dwarf_ = dwfl_module_getdwarf(laid_out, &bias);
  file->tried_dwarf_ = true;
  file->elf_ = file->dwarf_ ? dwarf_getelf(file->dwarf_) : dwfl_module_getelf(laid_out, &bias);
  if (file->elf_ == nullptr)
    throw base::Error("cannot read " + file->name_ + ": " + dwfl_errmsg(-1));
  file->read_sections();
  file->has_symbol_table_ = false;
  return file;
}

std::shared_ptr<ElfFile> ElfFile::open_dwarf_only(const std::filesystem::path& path) {
  std::shared_ptr<ElfFile> file(new ElfFile);
  file->map(path);
  elf_version(EV_CURRENT);
  file->elf_ = elf_memory(file->image_.data(), file->image_.size());
  if (elf_kind(file->elf_) != ELF_K_ELF) throw not_elf_error(file->name_);
  return file;
}

Dwarf* ElfFile::dwarf() const {
  if (!std::exchange(tried_dwarf_, true) && unpack_debug_sections(elf_, section_buffers_)) {
    dwarf_ = dwarf_begin_elf(elf_, DWARF_C_READ, nullptr);
    if (supplement_) attach_supplement();
  }
  return dwarf_;
}

bool ElfFile::has_debug_info() const {
  if (missing_supplement() || needs_dwarf5_supplement_) return false;
  if (is_presumed_sound()) return has_debug_info_section_;
  Dwarf_CU* unit = nullptr;
  return dwarf_get_units(dwarf(), nullptr, &unit, nullptr, nullptr, nullptr, nullptr) == 0;
}

bool ElfFile::has_unreadable_debug_info() const {
  return has_debug_info_section_ && !missing_supplement() && !has_debug_info();
}

bool ElfFile::has_debug_frame() const {
  return has_debug_frame_section_ && (is_presumed_sound() || dwarf_getcfi(dwarf()) != nullptr);
}

std::optional<ElfFile::Supplement> ElfFile::named_supplement() const {
  if (is_presumed_sound()) {
    for (const Section& section : sections_of(elf_)) {
      if (section.name != ".gnu_debugaltlink") continue;
      const std::string_view link = section.content();
      const size_t end = link.find('\0');
      if (end == std::string_view::npos) break;
      return Supplement{std::string(link.substr(0, end)), std::string(link.substr(end + 1))};
    }
    return std::nullopt;
  }
  const char* path = nullptr;
  const void* id = nullptr;
  const ssize_t id_bytes = dwarf() ? dwelf_dwarf_gnu_debugaltlink(dwarf(), &path, &id) : 0;
  if (id_bytes <= 0) return std::nullopt;
  return Supplement{path, std::string(static_cast<const char*>(id), id_bytes)};
}

std::optional<ElfFile::Supplement> ElfFile::missing_supplement() const {
  std::optional<Supplement> named = named_supplement();
  return supplement_ ? std::nullopt : named;
}

// dwz makes no supplement of a supplement, whose path libdw would open unchecked.
void ElfFile::attach_supplement() const {
  if (dwarf_ == nullptr || supplement_->dwarf() == nullptr || supplement_->named_supplement()) {
    return supplement_.reset();
  }
  dwarf_setalt(dwarf_, supplement_->dwarf());
}

void ElfFile::offer_supplement(const std::filesystem::path& path) {
  const auto wanted = missing_supplement();
  std::error_code error;
  if (!wanted || !std::filesystem::is_regular_file(path, error)) return;
  std::shared_ptr<ElfFile> offered;
  try {
    offered = open_dwarf_only(path);
  } catch (const base::Error&) {
    return;
  }
  if (build_id_from_sections(offered->elf_) != wanted->build_id) return;
  supplement_ = std::move(offered);
  if (!is_presumed_sound()) attach_supplement();
}

SplitDwarf& ElfFile::split_dwarf() const {
  if (!split_dwarf_) split_dwarf_ = std::make_unique<SplitDwarf>(*this);
  return *split_dwarf_;
}

void ElfFile::move_to(const std::vector<base::LoadSegment>& segments) {
  const uint64_t distance = distance_between(identity_.segments, segments);
  if (distance == 0) return;
  move_addresses(elf_, distance, section_buffers_);
  for (base::LoadSegment& segment : identity_.segments) segment.link_address += distance;
  moved_by_ += distance;
}

std::span<const uint8_t> ElfFile::bytes_at(uint64_t link_address) const {
  if (!has_code_) return {};
  for (const base::LoadSegment& segment : identity_.segments) {
    const uint64_t offset = link_address - segment.link_address;
    if (link_address < segment.link_address || offset >= segment.file_bytes) continue;
    const auto* file = reinterpret_cast<const uint8_t*>(image_.data());
    return {file + segment.file_offset + offset, segment.file_bytes - offset};
  }
  return {};
}

}  // namespace flame::host::binaries
