#include "host/profiling/annotate/code_image.h"

#include <algorithm>
#include <memory>

#include "common/base/error.h"
#include "host/profiling/symbolize/elf_tables.h"
#include "host/profiling/unwind/elf_layout.h"

namespace flame::host::annotate {
namespace {

template <typename Result>
Result checked(Result result) {
  if (!result) throw base::Error(std::string("cannot extract its code: ") + elf_errmsg(-1));
  return result;
}

class ImageWriter {
 public:
  ImageWriter(int fd, Elf* model) : elf_(checked(elf_begin(fd, ELF_C_WRITE, nullptr)), &elf_end) {
    GElf_Ehdr original;
    checked(gelf_getehdr(model, &original));
    checked(gelf_newehdr(elf_.get(), gelf_getclass(model)));
    header_ = {.e_type = ET_EXEC,
               .e_machine = original.e_machine,
               .e_version = EV_CURRENT,
               .e_flags = original.e_flags};
    std::ranges::copy(original.e_ident, header_.e_ident);
  }

  // The bytes must outlast the writer. Returns the section's number.
  uint16_t add_section(std::string_view name, GElf_Shdr header, std::span<const uint8_t> bytes) {
    header.sh_name = add_name(name);
    return elf_ndxscn(add(header, bytes.data(), bytes.size(), ELF_T_BYTE));
  }

  void add_symbol(std::string_view name, uint16_t section, uint64_t address) {
    symbols_.push_back({.st_name = add_name(name), .st_shndx = section, .st_value = address});
  }

  void finish() {
    const GElf_Shdr strings{.sh_name = add_name(".strtab"), .sh_type = SHT_STRTAB};
    GElf_Shdr table{.sh_name = add_name(".symtab"), .sh_type = SHT_SYMTAB};
    header_.e_shstrndx = elf_ndxscn(add(strings, names_.data(), names_.size(), ELF_T_BYTE));
    table.sh_link = header_.e_shstrndx;
    table.sh_info = symbols_.size();  // All are local.
    table.sh_entsize = gelf_fsize(elf_.get(), ELF_T_SYM, 1, EV_CURRENT);
    std::vector<GElf_Sym> room(symbols_.size());
    Elf_Scn* section = add(table, room.data(), room.size() * table.sh_entsize, ELF_T_SYM);
    for (size_t index = 0; index < symbols_.size(); ++index) {
      checked(gelf_update_sym(elf_getdata(section, nullptr), index, &symbols_[index]));
    }
    checked(gelf_update_ehdr(elf_.get(), &header_));
    checked(elf_update(elf_.get(), ELF_C_WRITE) > 0);
  }

 private:
  uint32_t add_name(std::string_view name) {
    const size_t offset = names_.size();
    names_.append(name).push_back('\0');
    return offset;
  }

  Elf_Scn* add(GElf_Shdr header, const void* bytes, size_t size, Elf_Type type) {
    Elf_Scn* section = checked(elf_newscn(elf_.get()));
    Elf_Data* data = checked(elf_newdata(section));
    data->d_buf = const_cast<void*>(bytes);
    data->d_size = size;
    data->d_type = type;
    data->d_align = type == ELF_T_BYTE ? 1 : alignof(GElf_Sym);
    checked(gelf_update_shdr(section, &header));
    return section;
  }

  std::unique_ptr<Elf, decltype(&elf_end)> elf_;
  GElf_Ehdr header_{};
  std::string names_{'\0'};
  std::vector<GElf_Sym> symbols_{GElf_Sym{}};
};

// They list the extensions that the code may use, a vendor's included.
void copy_attributes(const binaries::BinaryFiles& files, ImageWriter& image) {
  const std::string_view name = arch::arch_info(files.code->identity().arch).attributes_section;
  if (name.empty()) return;
  for (const auto& file : files.all) {
    for (const binaries::Section& section : binaries::sections_of(file->elf())) {
      if (section.name == name && section.header.sh_type != SHT_NOBITS) {
        image.add_section(section.name, {.sh_type = section.header.sh_type}, section.bytes());
        return;
      }
    }
  }
}

uint64_t address_of(const symbolize::ElfSymbol& symbol) {
  return symbol.entry.st_value;
}

// "$d" starts data amid the code, "$t" Thumb code, "$xrv64..." code for other extensions.
void copy_marks(const std::vector<symbolize::ElfSymbol>& marks,
                const symbolize::AddressRange& range, uint16_t section, ImageWriter& image) {
  auto mark = std::ranges::upper_bound(marks, range.begin, {}, address_of);
  if (mark != marks.begin() && !std::prev(mark)->name.starts_with("$d")) --mark;
  for (; mark != marks.end() && address_of(*mark) < range.end; ++mark) {
    image.add_symbol(mark->name, section, std::max(address_of(*mark), range.begin));
  }
}

// Without a mark, objdump reads Thumb code as Arm code.
std::string_view instruction_set_mark(const binaries::BinaryFiles& files, uint64_t address) {
  const auto marks = unwind::instruction_set_marks(files);
  return unwind::code_of(unwind::kArmv7, files.code, marks).thumb.is_thumb(address) ? "$t" : "$a";
}

}  // namespace

void write_code_image(int fd, const binaries::BinaryFiles& files,
                      const std::vector<symbolize::AddressRange>& ranges) {
  ImageWriter image(fd, files.code->elf());
  // With a symbol below every address, objdump marks each operand that is one with <...>.
  image.add_symbol("origin", SHN_ABS, 0);
  std::vector<symbolize::ElfSymbol> marks;
  const auto named = std::ranges::find_if(files.all, &binaries::ElfFile::has_symbol_table);
  for (const symbolize::ElfSymbol& symbol :
       symbolize::static_symbols_of(named == files.all.end() ? *files.code : **named)) {
    if (symbol.name.starts_with('$')) marks.push_back(symbol);
    if (symbol.name == "__global_pointer$")
      image.add_symbol(symbol.name, SHN_ABS, address_of(symbol));
  }
  std::ranges::stable_sort(marks, {}, address_of);

  for (const symbolize::AddressRange& range : ranges) {
    const std::span<const uint8_t> bytes = files.code->bytes_at(range.begin);
    const uint16_t section = image.add_section(
        ".text",
        {.sh_type = SHT_PROGBITS, .sh_flags = SHF_ALLOC | SHF_EXECINSTR, .sh_addr = range.begin},
        bytes.first(std::min<uint64_t>(bytes.size(), range.end - range.begin)));
    image.add_symbol("code", section, range.begin);
    copy_marks(marks, range, section, image);
    if (marks.empty() && arch::arch_info(files.code->identity().arch).has_thumb)
      image.add_symbol(instruction_set_mark(files, range.begin), section, range.begin);
  }
  copy_attributes(files, image);
  image.finish();
}

}  // namespace flame::host::annotate
