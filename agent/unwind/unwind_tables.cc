#include "agent/unwind/unwind_tables.h"

#include <link.h>

#include <algorithm>
#include <cstdlib>

#include "agent/unwind/machine.h"

namespace flame::agent::unwind {
namespace {

constexpr size_t kMaxHeaders = 256;
constexpr size_t kMaxScannedEntries = 128 << 10;
constexpr uint64_t kMaxScannedBytes = 32 << 20;
// Version 1, a 4-byte pointer, a 4-byte count, and pairs of offsets from the section's start.
constexpr uint32_t kUsualHeaderForm = 0x3b031b01;
constexpr uint64_t kHeaderBytes = 12;

// How many of `count` sorted entries start at or before the address.
template <typename StartsByThen>
size_t entries_up_to(size_t count, const StartsByThen& starts_by_then) {
  size_t low = 0;
  while (low < count) {
    const size_t middle = low + (count - low) / 2;
    if (starts_by_then(middle)) {
      low = middle + 1;
    } else {
      count = middle;
    }
  }
  return low;
}

uint32_t prel31_target(uint32_t place, uint32_t word) {
  return place + (static_cast<int32_t>(word << 1) >> 1);
}

}  // namespace

// Zeros where the file ends.
template <typename Value>
Value UnwindTables::read_as(uint64_t offset) const {
  Value value{};
  read_(offset, sizeof value).copy(reinterpret_cast<char*>(&value), sizeof value);
  return value;
}

UnwindTables::UnwindTables(ReadBytes read) : read_(std::move(read)) {
  const auto file = read_as<ElfW(Ehdr)>(0);
  if (file.e_phentsize != sizeof(ElfW(Phdr))) return;
  for (size_t i = 0; i < std::min<size_t>(file.e_phnum, kMaxHeaders); ++i) {
    const auto header = read_as<ElfW(Phdr)>(file.e_phoff + i * sizeof(ElfW(Phdr)));
    const FileRange range{header.p_offset, header.p_filesz, header.p_vaddr};
    if (header.p_type == PT_LOAD) segments_.push_back(range);
    if (header.p_type == PT_ARM_EXIDX && arch::kNative.has_exception_index)
      exception_index_ = range;
    if (header.p_type == PT_GNU_EH_FRAME && read_as<uint32_t>(range.offset) == kUsualHeaderForm) {
      header_table_ = {range.offset + kHeaderBytes,
                       read_as<uint32_t>(range.offset + 8) * uint64_t{sizeof(IndexEntry)},
                       range.link_address};
    }
  }
  find_sections();
}

void UnwindTables::find_sections() {
  const auto file = read_as<ElfW(Ehdr)>(0);
  const auto section = [&](size_t index) {
    return read_as<ElfW(Shdr)>(file.e_shoff + index * sizeof(ElfW(Shdr)));
  };
  const uint64_t names = section(file.e_shstrndx).sh_offset;
  for (size_t i = 0; i < std::min<size_t>(file.e_shnum, kMaxHeaders); ++i) {
    const auto header = section(i);
    if (header.sh_type == SHT_NOBITS || (header.sh_flags & SHF_COMPRESSED) != 0) continue;
    const std::string text = read_(names + header.sh_name, sizeof ".debug_frame");
    const std::string_view name(text.data(), std::min(text.size(), text.find('\0')));
    const FileRange range{header.sh_offset, header.sh_size, header.sh_addr};
    if (name == ".eh_frame") eh_frame_.range = range;
    if (name == ".debug_frame") debug_frame_.range = range;
    if (name == ".plt") plt_ = range;
    if (name == ".iplt") indirect_plt_ = range;
  }
}

std::optional<uint64_t> UnwindTables::link_address(uint64_t file_offset) const {
  for (const FileRange& segment : segments_) {
    const uint64_t at = file_offset - segment.offset;
    if (at < segment.bytes) return segment.link_address + at;
  }
  return std::nullopt;
}

const FileRange* UnwindTables::segment_of(uint64_t address) const {
  for (const FileRange& segment : segments_) {
    if (segment.holds(address)) return &segment;
  }
  return nullptr;
}

std::optional<FrameEntry> UnwindTables::search_header(uint64_t address) const {
  const auto entry = [&](size_t index) {
    return read_as<IndexEntry>(header_table_.offset + uint64_t{index} * sizeof(IndexEntry));
  };
  const auto wanted = static_cast<int64_t>(address - header_table_.link_address);
  const size_t count = entries_up_to(header_table_.bytes / sizeof(IndexEntry),
                                     [&](size_t index) { return entry(index).start <= wanted; });
  if (count == 0) return std::nullopt;
  const uint64_t place = header_table_.link_address + entry(count - 1).at;
  const FileRange* segment = segment_of(place);
  if (segment == nullptr) return std::nullopt;
  return read_frame_entry(read_, *segment, false, place - segment->link_address);
}

void UnwindTables::scan(ScannedSection& section) const {
  section.is_scanned = true;
  const uint64_t end = std::min<uint64_t>(section.range.bytes, kMaxScannedBytes);
  for (uint64_t at = 0, count = 0; at < end && count < kMaxScannedEntries; ++count) {
    if (read_(section.range.offset + at, 1).empty()) break;  // The file ends before its section.
    const auto entry = read_frame_entry(read_, section.range, section.is_debug_frame, at);
    // The linker leaves the entries of discarded functions at address 0.
    if (entry && entry->start != 0 && entry->bytes != 0) {
      section.index.push_back({static_cast<int32_t>(entry->start - segments_[0].link_address),
                               static_cast<int32_t>(at)});
    }
    at += uint64_t{4} + read_as<uint32_t>(section.range.offset + at);
  }
  if (section.index.empty()) return;
  // The C library's sort is in the agent already, and another would add 2 kB.
  std::qsort(section.index.data(), section.index.size(), sizeof(IndexEntry),
             [](const void* left, const void* right) {
               const int32_t first = static_cast<const IndexEntry*>(left)->start;
               const int32_t second = static_cast<const IndexEntry*>(right)->start;
               return first < second ? -1 : static_cast<int>(first > second);
             });
}

std::optional<FrameEntry> UnwindTables::search(ScannedSection& section, uint64_t address) const {
  if (!section.is_scanned) scan(section);
  const auto wanted = static_cast<int64_t>(address - segments_[0].link_address);
  const size_t count = entries_up_to(
      section.index.size(), [&](size_t index) { return section.index[index].start <= wanted; });
  if (count == 0) return std::nullopt;
  return read_frame_entry(read_, section.range, section.is_debug_frame,
                          section.index[count - 1].at);
}

std::optional<FrameEntry> UnwindTables::frame_entry(uint64_t address) {
  if (segments_.empty()) return std::nullopt;
  for (ScannedSection* section : {&eh_frame_, &debug_frame_}) {
    const bool has_header = section == &eh_frame_ && header_table_.bytes != 0;
    auto entry = has_header ? search_header(address) : search(*section, address);
    if (entry && address - entry->start < entry->bytes) return entry;
  }
  return std::nullopt;
}

uint32_t UnwindTables::word_at(uint64_t address) const {
  const FileRange* segment = segment_of(address);
  return segment ? read_as<uint32_t>(segment->offset + address - segment->link_address) : 0;
}

std::string UnwindTables::exception_entry(uint64_t address) const {
  constexpr uint32_t kCannotUnwind = 1, kCompact = 0x80000000;
  constexpr uint32_t kMaxMoreWords = 5;  // More would overrun libunwind's buffer.
  const auto place = [&](size_t index) { return exception_index_.link_address + 8 * index; };
  const size_t count = entries_up_to(exception_index_.bytes / 8, [&](size_t index) {
    return prel31_target(place(index), word_at(place(index))) <= address;
  });
  if (count == 0) return {};
  uint64_t entry = place(count - 1) + 4;
  const uint32_t content = word_at(entry);
  if (content == kCannotUnwind) return {};
  if (content < kCompact) entry = prel31_target(entry, content);

  // The count of further words is in the compact forms 1 and 2, or after a personality routine.
  const uint32_t first = word_at(entry);
  const bool has_routine = first < kCompact;
  const uint32_t form = first >> 24 & 0x7f;
  const uint32_t more = has_routine ? word_at(entry + 4) >> 24 : form == 0 ? 0 : first >> 16 & 0xff;
  if (first == 0 || (!has_routine && form > 2) || more > kMaxMoreWords) return {};
  std::string words(4 * (1 + (has_routine ? 1 : 0) + more), '\0');
  for (size_t at = 0; at < words.size(); at += 4) {
    // The count stays the one that was checked, even if the file changes.
    const uint32_t word = at == 0 ? first : word_at(entry + at);
    std::memcpy(&words[at], &word, 4);
  }
  if (has_routine) words[7] = static_cast<char>(more);
  return words;
}

bool UnwindTables::is_in_plt_stub(uint64_t address) const {
  // x86_64's push, and have tables. The header pushes on Arm.
  return arch::kNative.has_link_register() &&
         (indirect_plt_.holds(address) ||
          (plt_.holds(address) && address - plt_.link_address >= arch::kNative.plt_header_bytes));
}

size_t UnwindTables::memory_bytes() const {
  return sizeof *this + segments_.capacity() * sizeof(FileRange) +
         (eh_frame_.index.capacity() + debug_frame_.index.capacity()) * sizeof(IndexEntry);
}

}  // namespace flame::agent::unwind
