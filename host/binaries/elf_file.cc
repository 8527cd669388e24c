#include "host/binaries/elf_file.h"

#include <elfutils/libdw.h>
#include <elfutils/libdwelf.h>
#include <elfutils/libdwfl.h>
#include <fcntl.h>
#include <gelf.h>
#include <sys/mman.h>
#include <sys/stat.h>

#include <algorithm>

#include "host/binaries/elf_sections.h"
#include "host/binaries/packed_sections.h"
#include "proto/error.h"
#include "proto/unique_fd.h"

namespace flame {
namespace {

Error not_elf_error(const std::string& name) {
  return Error(name + " is not an ELF program, library or debug file");
}

}  // namespace

struct ElfFile::State {
  ~State() {
    if (layout != nullptr) {
      dwfl_end(layout);
      return;
    }
    dwarf_end(dwarf);
    elf_end(elf);
    if (is_mapped) ::munmap(image.data(), image.size());
  }

  void map(const std::filesystem::path& path);
  void parse();
  void read_sections();
  void open_dwarf();

  std::string name;
  std::string owned_image;
  std::span<char> image;
  bool is_mapped = false;
  bool is_from_board = false;
  ElfIdentity identity;
  Dwfl* layout = nullptr;  // If set, it owns the next two.
  Elf* elf = nullptr;
  Dwarf* dwarf = nullptr;
  std::unique_ptr<State> supplement;
  SectionBuffers unpacked_sections;
  bool tried_dwarf = false;
  bool is_kernel_module = false;
  bool has_code = false;
  bool has_symbol_table = false;
  bool has_debug_info_section = false;
  bool needs_dwarf5_supplement = false;  // libdw would read it with names missing.
};

void ElfFile::State::parse() {
  auto found = read_elf_identity(read_from_memory({image.data(), image.size()}));
  elf_version(EV_CURRENT);
  elf = elf_memory(image.data(), image.size());
  if (elf != nullptr && is_from_board) check_section_sizes(elf, image.size());
  if (elf != nullptr && !found) {
    read_sections();
    identity.build_id = build_id_from_sections(elf);
    if (is_kernel_module) return;
  }
  if (!found || elf_kind(elf) != ELF_K_ELF) throw not_elf_error(name);
  identity = std::move(*found);

  const auto is_code = [](const LoadSegment& s) { return s.executable && s.file_bytes > 0; };
  const auto is_whole = [&](const LoadSegment& s) {
    return s.file_bytes == 0 || s.file_offset + s.file_bytes <= image.size();
  };
  has_code = std::ranges::any_of(identity.segments, is_code) &&
             std::ranges::all_of(identity.segments, is_whole);
  read_sections();

  // eu-strip leaves a debug file with the program's own headers, which point at other bytes.
  if (!has_code && identity.build_id.empty()) identity.build_id = build_id_from_sections(elf);
}

void ElfFile::State::read_sections() {
  bool has_instructions = false;
  bool lacks_instructions = false;
  for (const auto& [section_name, header, handle] : sections_of(elf)) {
    has_symbol_table |= header.sh_type == SHT_SYMTAB;
    has_debug_info_section |= section_name == ".debug_info" || section_name == ".zdebug_info";
    needs_dwarf5_supplement |= section_name == ".debug_sup";
    is_kernel_module |= section_name == ".gnu.linkonce.this_module";
    if ((header.sh_flags & SHF_EXECINSTR) == 0) continue;
    (header.sh_type == SHT_NOBITS ? lacks_instructions : has_instructions) = true;
  }
  if (lacks_instructions && !has_instructions) has_code = false;
}

void ElfFile::State::map(const std::filesystem::path& path) {
  name = path.string();
  // O_NONBLOCK, or a FIFO would wait for a writer.
  const UniqueFd fd(::open(path.c_str(), O_RDONLY | O_CLOEXEC | O_NONBLOCK));
  struct stat status {};
  if (!fd || ::fstat(fd.get(), &status) != 0) throw errno_error("cannot open " + name);
  if (!S_ISREG(status.st_mode) || status.st_size == 0) throw not_elf_error(name);

  // A mapping needs no descriptor kept. libelf rewrites a section's header as it decompresses it.
  const auto bytes = static_cast<size_t>(status.st_size);
  void* mapping =
      ::mmap(nullptr, bytes, PROT_READ | PROT_WRITE, MAP_PRIVATE | MAP_NORESERVE, fd.get(), 0);
  if (mapping == MAP_FAILED) throw errno_error("cannot map " + name);
  image = {static_cast<char*>(mapping), bytes};
  is_mapped = true;
}

void ElfFile::State::open_dwarf() {
  if (std::exchange(tried_dwarf, true) || !unpack_debug_sections(elf, unpacked_sections)) return;
  dwarf = dwarf_begin_elf(elf, DWARF_C_READ, nullptr);
}

std::shared_ptr<ElfFile> ElfFile::open(const std::filesystem::path& path) {
  auto state = std::make_unique<State>();
  state->map(path);
  return std::shared_ptr<ElfFile>(new ElfFile(std::move(state)));
}

std::shared_ptr<ElfFile> ElfFile::from_memory(std::string image, std::string name) {
  auto state = std::make_unique<State>();
  state->name = std::move(name);
  state->owned_image = std::move(image);
  state->image = state->owned_image;
  state->is_from_board = true;
  return std::shared_ptr<ElfFile>(new ElfFile(std::move(state)));
}

std::shared_ptr<ElfFile> ElfFile::open_laid_out(const std::filesystem::path& module) {
  static const Dwfl_Callbacks callbacks = {.find_debuginfo = [](auto...) { return -1; },
                                           .section_address = dwfl_offline_section_address};
  auto state = std::make_unique<State>();
  state->name = module.string();
  state->layout = dwfl_begin(&callbacks);
  Dwfl_Module* laid_out = dwfl_report_offline(state->layout, "", module.c_str(), -1);
  dwfl_report_end(state->layout, nullptr, nullptr);
  Dwarf_Addr bias = 0;
  state->dwarf = dwfl_module_getdwarf(laid_out, &bias);
  state->tried_dwarf = true;
  state->elf = state->dwarf ? dwarf_getelf(state->dwarf) : dwfl_module_getelf(laid_out, &bias);
  if (state->elf == nullptr) throw Error("cannot read " + state->name + ": " + dwfl_errmsg(-1));
  state->read_sections();
  state->has_symbol_table = false;
  return std::shared_ptr<ElfFile>(new ElfFile(std::move(state)));
}

ElfFile::ElfFile(std::unique_ptr<State> state) : state_(std::move(state)) {
  if (state_->layout == nullptr) state_->parse();
}

ElfFile::~ElfFile() = default;

const std::string& ElfFile::name() const {
  return state_->name;
}

const ElfIdentity& ElfFile::identity() const {
  return state_->identity;
}

Elf* ElfFile::elf() const {
  return state_->elf;
}

Dwarf* ElfFile::dwarf() const {
  state_->open_dwarf();
  return state_->dwarf;
}

std::string_view ElfFile::image() const {
  return {state_->image.data(), state_->image.size()};
}

bool ElfFile::is_from_board() const {
  return state_->is_from_board;
}

void ElfFile::mark_as_from_board() {
  state_->is_from_board = true;
}

bool ElfFile::has_code() const {
  return state_->has_code;
}

bool ElfFile::is_kernel_module() const {
  return state_->is_kernel_module;
}

bool ElfFile::has_symbol_table() const {
  return state_->has_symbol_table;
}

bool ElfFile::has_debug_info() const {
  Dwarf_CU* unit = nullptr;
  return dwarf() != nullptr && !missing_supplement() && !state_->needs_dwarf5_supplement &&
         dwarf_get_units(dwarf(), nullptr, &unit, nullptr, nullptr, nullptr, nullptr) == 0;
}

bool ElfFile::has_unreadable_debug_info() const {
  return state_->has_debug_info_section && !missing_supplement() && !has_debug_info();
}

std::optional<ElfFile::Supplement> ElfFile::missing_supplement() const {
  if (dwarf() == nullptr || state_->supplement != nullptr) return std::nullopt;
  const char* path = nullptr;
  const void* id = nullptr;
  const ssize_t id_bytes = dwelf_dwarf_gnu_debugaltlink(dwarf(), &path, &id);
  if (id_bytes <= 0) return std::nullopt;
  return Supplement{path, std::string(static_cast<const char*>(id), id_bytes)};
}

void ElfFile::offer_supplement(const std::filesystem::path& path) {
  const auto wanted = missing_supplement();
  std::error_code error;
  if (!wanted || !std::filesystem::is_regular_file(path, error)) return;
  auto offered = std::make_unique<State>();
  try {
    offered->map(path);
  } catch (const Error&) {
    return;
  }
  offered->elf = elf_memory(offered->image.data(), offered->image.size());
  if (build_id_from_sections(offered->elf) != wanted->build_id) return;
  offered->open_dwarf();
  // dwz makes no supplement of a supplement, whose path libdw would open unchecked.
  const char* next = nullptr;
  const void* next_id = nullptr;
  if (offered->dwarf == nullptr ||
      dwelf_dwarf_gnu_debugaltlink(offered->dwarf, &next, &next_id) > 0) {
    return;
  }
  dwarf_setalt(dwarf(), offered->dwarf);
  state_->supplement = std::move(offered);
}

std::span<const uint8_t> ElfFile::bytes_at(uint64_t link_address) const {
  if (!state_->has_code) return {};
  for (const LoadSegment& segment : state_->identity.segments) {
    const uint64_t offset = link_address - segment.link_address;
    if (link_address < segment.link_address || offset >= segment.file_bytes) continue;
    const auto* file = reinterpret_cast<const uint8_t*>(state_->image.data());
    return {file + segment.file_offset + offset, segment.file_bytes - offset};
  }
  return {};
}

}  // namespace flame
