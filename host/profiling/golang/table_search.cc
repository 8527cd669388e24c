// The runtime's record of a module, moduledata, starts with pointers to the table and its parts.
// Finding it proves that a table is the program's own, and not that of a file that it embeds.
#include "host/profiling/golang/table_search.h"

#include <gelf.h>

#include <algorithm>
#include <array>
#include <vector>

#include "common/base/byte_reader.h"

namespace flame::host::golang {
namespace {

// Words of moduledata.
constexpr size_t kNamesWord = 1;
constexpr size_t kTextEndWord = 21;
constexpr size_t kTextStartWord = 22;
constexpr size_t kFunctionDataWordOfGo118 = 38;
constexpr size_t kFunctionDataWordOfGo120 = 40;
using ModuleWords = std::array<uint64_t, kFunctionDataWordOfGo120 + 1>;

constexpr size_t kNamesOffsetWord = 3;  // Of the table's header, after its first 8 bytes.
// Each costs a pass over the data.
constexpr int kMaxCandidates = 8;
constexpr size_t kMaxSegments = 64;

// False only where the section headers show it, which spares other programs the search.
bool may_be_go(Elf* elf) {
  size_t names = 0;
  elf_getshdrstrndx(elf, &names);
  bool has_code = false;
  for (Elf_Scn* section = nullptr; (section = elf_nextscn(elf, section)) != nullptr;) {
    GElf_Shdr header{};
    gelf_getshdr(section, &header);
    const char* text = elf_strptr(elf, names, header.sh_name);
    const std::string_view name = text != nullptr ? text : "";
    if (name.ends_with(".gopclntab") || name == ".go.buildinfo" || name == ".noptrdata")
      return header.sh_type != SHT_NOBITS;
    has_code |= (header.sh_flags & SHF_EXECINSTR) != 0;
  }
  return !has_code;
}

class TableSearch {
 public:
  explicit TableSearch(Elf* elf) : word_bytes_(gelf_getclass(elf) == ELFCLASS64 ? 8 : 4) {
    size_t size = 0;
    const char* start = elf_rawfile(elf, &size);
    const std::string_view image(start, start != nullptr ? size : 0);
    std::string_view dynamic;
    GElf_Phdr header;
    for (int i = 0; segments_.size() < kMaxSegments && gelf_getphdr(elf, i, &header); ++i) {
      if (header.p_offset > image.size()) continue;
      const std::string_view bytes = image.substr(header.p_offset, header.p_filesz);
      if (header.p_type == PT_DYNAMIC) dynamic = bytes;
      if (header.p_type == PT_LOAD)
        segments_.push_back({header.p_vaddr, bytes, (header.p_flags & PF_W) != 0});
    }
    find_relocations(dynamic);
  }

  std::optional<FunctionTable> run() {
    using namespace std::string_view_literals;
    constexpr std::string_view kAfterVersion = "\xff\xff\xff\0\0"sv;
    for (const Segment& segment : segments_) {
      for (size_t at = 0; (at = segment.bytes.find(kAfterVersion, at + 1)) != segment.bytes.npos;) {
        if (!FunctionTable::parse(segment.bytes.substr(at - 1), {})) continue;
        if (auto table = with_module(segment.address + at - 1)) return table;
        if (++candidates_ >= kMaxCandidates) return std::nullopt;
      }
    }
    return std::nullopt;
  }

 private:
  struct Segment {
    uint64_t address = 0;
    std::string_view bytes;
    bool is_writable = false;
  };

  uint64_t take_word(base::ByteReader& reader) const {
    return word_bytes_ == 8 ? reader.u64() : reader.u32();
  }

  std::string_view bytes_at(uint64_t address) const {
    for (const Segment& segment : segments_) {
      if (address - segment.address < segment.bytes.size())
        return segment.bytes.substr(address - segment.address);
    }
    return {};
  }

  void find_relocations(std::string_view dynamic) {
    uint64_t address = 0;
    uint64_t size = 0;
    for (base::ByteReader reader(dynamic); !reader.rest().empty();) {
      const uint64_t tag = take_word(reader);
      const uint64_t value = take_word(reader);
      if (tag == DT_NULL) break;
      if (tag == DT_RELA) address = value;
      if (tag == DT_RELASZ) size = value;
    }
    relocations_ = bytes_at(address).substr(0, size);
  }

  // Some linkers leave a pointer of a position-independent file only in its relocation.
  template <typename Visit>
  void for_each_relocated_pointer(const Visit& visit) const {
    for (base::ByteReader reader(relocations_); !reader.rest().empty();) {
      const uint64_t place = take_word(reader);
      const uint64_t symbol = take_word(reader) >> (word_bytes_ == 8 ? 32 : 8);
      const uint64_t addend = take_word(reader);
      if (symbol == 0) visit(place, addend);
    }
  }

  std::vector<uint64_t> places_of_pointer(uint64_t pointer) const {
    std::vector<uint64_t> places;
    const auto consider = [&](uint64_t place, uint64_t value) {
      if (value == pointer && places.size() < kMaxCandidates) places.push_back(place);
    };
    for_each_relocated_pointer(consider);
    for (const Segment& segment : segments_) {
      if (!segment.is_writable) continue;
      base::ByteReader reader(segment.bytes);
      reader.bytes((0 - segment.address) % word_bytes_);
      while (!reader.rest().empty()) {
        const uint64_t place = segment.address + segment.bytes.size() - reader.rest().size();
        consider(place, take_word(reader));
      }
    }
    return places;
  }

  ModuleWords module_at(uint64_t address) const {
    ModuleWords words{};
    base::ByteReader reader(bytes_at(address));
    for (uint64_t& word : words) word = take_word(reader);
    for_each_relocated_pointer([&](uint64_t place, uint64_t value) {
      if (const uint64_t index = (place - address) / word_bytes_; index < words.size())
        words[index] = value;
    });
    return words;
  }

  std::optional<FunctionTable> with_module(uint64_t address) const {
    const std::string_view bytes = bytes_at(address);
    const std::optional<FunctionTable> header = FunctionTable::parse(bytes, {});
    if (!header) return std::nullopt;
    base::ByteReader reader(bytes);
    reader.bytes(8 + kNamesOffsetWord * word_bytes_);
    const uint64_t names = address + take_word(reader);
    const size_t data_word =
        header->has_start_lines() ? kFunctionDataWordOfGo120 : kFunctionDataWordOfGo118;
    for (const uint64_t place : places_of_pointer(address)) {
      const ModuleWords words = module_at(place);
      // The ends differ too if a linker has put its own code among Go's, and so moved some of it.
      if (words[kNamesWord] == names &&
          words[kTextEndWord] == words[kTextStartWord] + header->text_end()) {
        return FunctionTable::parse(bytes, {words[kTextStartWord], bytes_at(words[data_word])});
      }
    }
    return std::nullopt;
  }

  uint64_t word_bytes_;
  std::vector<Segment> segments_;
  std::string_view relocations_;
  int candidates_ = 0;
};

}  // namespace

std::optional<FunctionTable> find_function_table(Elf* elf) {
  return may_be_go(elf) ? TableSearch(elf).run() : std::nullopt;
}

}  // namespace flame::host::golang
