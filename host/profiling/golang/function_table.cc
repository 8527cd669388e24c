// The layouts are those of pcHeader, _func and inlinedCall in Go's package runtime.
#include "host/profiling/golang/function_table.h"

#include <algorithm>

#include "common/base/byte_reader.h"

namespace flame::host::golang {
namespace {

constexpr uint32_t kMagicOfGo118 = 0xfffffff0;
constexpr uint32_t kMagicOfGo120 = 0xfffffff1;
constexpr uint64_t kIndexEntryBytes = 8;
constexpr uint32_t kAbsent = UINT32_MAX;
constexpr uint8_t kTopFrame = 1, kWritesSp = 2, kAssembly = 4;
constexpr uint32_t kInlineIndexTable = 2;
constexpr uint32_t kInlineTreeData = 3;
// Real programs stay far below these; they bound the work that a damaged table can ask for.
constexpr size_t kMaxInlineDepth = 128;
constexpr size_t kMaxTextBytes = 64 << 10;
constexpr size_t kMaxValueTableBytes = 4 << 20;

std::string_view from(std::string_view bytes, uint64_t offset) {
  return bytes.substr(std::min<uint64_t>(offset, bytes.size()));
}

uint32_t u32_at(std::string_view bytes, uint64_t offset) {
  base::ByteReader reader(from(bytes, offset));
  const uint32_t value = reader.u32();
  return reader.overran() ? kAbsent : value;
}

// Empty unless one of the table's strings starts there.
std::string_view text_at(std::string_view strings, uint32_t offset) {
  if (offset >= strings.size() || (offset != 0 && strings[offset - 1] != '\0')) return {};
  const std::string_view text = strings.substr(offset, kMaxTextBytes);
  return text.substr(0, text.find('\0'));
}

uint32_t take_varint(base::ByteReader& reader) {
  uint32_t value = 0;
  for (int shift = 0; shift < 32; shift += 7) {
    const auto byte = reader.take<uint8_t>();
    value |= (byte & 0x7fU) << shift;
    if (byte < 0x80) break;
  }
  return value;
}

}  // namespace

struct FunctionTable::Record {
  uint32_t name = 0;
  // These four are offsets of tables of values, or 0.
  uint32_t frame_sizes = 0;
  uint32_t files = 0;
  uint32_t lines = 0;
  uint32_t inline_indexes = 0;
  uint32_t first_unit_file = 0;
  uint32_t start_line = 0;
  uint32_t inline_tree = kAbsent;
  uint8_t flags = 0;
};

std::optional<FunctionTable> FunctionTable::parse(std::string_view bytes, Module module) {
  base::ByteReader header(bytes);
  const uint32_t magic = header.u32();
  const auto padding = header.take<uint16_t>();
  const auto unit = header.take<uint8_t>();
  const auto word_bytes = header.take<uint8_t>();
  if ((magic != kMagicOfGo118 && magic != kMagicOfGo120) || padding != 0 ||
      (unit != 1 && unit != 2 && unit != 4) || (word_bytes != 4 && word_bytes != 8)) {
    return std::nullopt;
  }
  const auto word = [&] { return word_bytes == 8 ? header.u64() : header.u32(); };
  FunctionTable table;
  table.module_ = module;
  table.has_start_lines_ = magic == kMagicOfGo120;
  table.instruction_unit_ = unit;
  table.function_count_ = word();
  header.bytes(2, word_bytes);  // The count of files, and a start of text that Go 1.26 leaves out.
  uint64_t start = word();
  for (std::string_view* part :
       {&table.names_, &table.unit_files_, &table.file_names_, &table.values_}) {
    const uint64_t end = word();
    if (start == 0 || end < start || end > bytes.size()) return std::nullopt;
    *part = bytes.substr(start, end - start);
    start = end;
  }
  table.functions_ = bytes.substr(start);
  // One more entry has the end of the last function.
  if (table.function_count_ >= table.functions_.size() / kIndexEntryBytes) return std::nullopt;
  return table;
}

uint64_t FunctionTable::start_of(uint64_t index) const {
  return module_.text_start + u32_at(functions_, index * kIndexEntryBytes);
}

FunctionTable::Record FunctionTable::record_of(const Function& function) const {
  base::ByteReader reader(function.record);
  Record record;
  reader.u32();  // Its start.
  record.name = reader.u32();
  reader.bytes(2, sizeof(uint32_t));  // The size of its arguments, and its call of deferreturn.
  record.frame_sizes = reader.u32();
  record.files = reader.u32();
  record.lines = reader.u32();
  const uint32_t table_count = reader.u32();
  record.first_unit_file = reader.u32();
  if (has_start_lines_) record.start_line = reader.u32();
  reader.bytes(1);  // An id for the runtime's special functions, which changes between releases.
  record.flags = reader.take<uint8_t>();
  reader.bytes(1);
  const auto data_count = reader.take<uint8_t>();
  const std::string_view tables = reader.bytes(table_count, sizeof(uint32_t));
  const std::string_view data = reader.bytes(data_count, sizeof(uint32_t));
  if (reader.overran()) return {};
  if (table_count > kInlineIndexTable)
    record.inline_indexes = u32_at(tables, kInlineIndexTable * sizeof(uint32_t));
  record.inline_tree = u32_at(data, kInlineTreeData * sizeof(uint32_t));
  return record;
}

std::optional<Function> FunctionTable::function_at(uint64_t address) const {
  // By hand, since a damaged index need not be sorted, as the library's searches require.
  uint64_t index = 0;
  for (uint64_t end = function_count_; end - index > 1;) {
    const uint64_t middle = index + (end - index) / 2;
    (start_of(middle) <= address ? index : end) = middle;
  }
  Function function{.start = start_of(index), .end = start_of(index + 1)};
  if (function_count_ == 0 || address < function.start || address >= function.end)
    return std::nullopt;
  function.record = from(functions_, u32_at(functions_, index * kIndexEntryBytes + 4));
  const Record record = record_of(function);
  function.name = text_at(names_, record.name);
  if (record.frame_sizes == 0 || function.name.empty()) return std::nullopt;
  function.is_top_frame = (record.flags & kTopFrame) != 0;
  function.writes_sp = (record.flags & kWritesSp) != 0;
  function.is_assembly = (record.flags & kAssembly) != 0;
  return function;
}

// A table is pairs of varints: a zigzag change of the value, and for how much code that holds.
std::optional<int32_t> FunctionTable::value_at(uint32_t table, const Function& function,
                                               uint64_t address) const {
  if (table == 0) return std::nullopt;
  base::ByteReader reader(from(values_, table).substr(0, kMaxValueTableBytes));
  uint32_t value = UINT32_MAX;
  uint64_t end = function.start;
  for (bool is_first = true;; is_first = false) {
    const uint32_t change = take_varint(reader);
    value += (change >> 1) ^ (0 - (change & 1));
    end += uint64_t{take_varint(reader)} * instruction_unit_;
    if ((change == 0 && !is_first) || reader.overran()) return std::nullopt;
    if (address < end) return static_cast<int32_t>(value);
  }
}

std::optional<int32_t> FunctionTable::frame_bytes_at(const Function& function,
                                                     uint64_t address) const {
  return value_at(record_of(function).frame_sizes, function, address);
}

SourceFrame FunctionTable::line_at(const Function& function, uint64_t address) const {
  const Record record = record_of(function);
  const int32_t file = value_at(record.files, function, address).value_or(-1);
  const int32_t line = value_at(record.lines, function, address).value_or(-1);
  if (file < 0 || line < 0) return {};
  const uint64_t index = uint64_t{record.first_unit_file} + file;
  return {.file = text_at(file_names_, u32_at(unit_files_, index * sizeof(uint32_t))),
          .line = static_cast<uint32_t>(line)};
}

std::vector<SourceFrame> FunctionTable::frames_at(uint64_t address) const {
  const std::optional<Function> function = function_at(address);
  if (!function || !frame_bytes_at(*function, address)) return {};
  const Record record = record_of(*function);
  const std::string_view tree = from(module_.function_data, record.inline_tree);
  const uint64_t call_bytes = has_start_lines_ ? 16 : 20;
  const uint64_t name_offset = has_start_lines_ ? 4 : 12;

  std::vector<SourceFrame> frames;
  while (true) {
    SourceFrame& frame = frames.emplace_back(line_at(*function, address));
    const int32_t index = value_at(record.inline_indexes, *function, address).value_or(-1);
    if (index < 0) {
      frame.function = function->name;
      frame.start_line = record.start_line;
      break;
    }
    base::ByteReader call(from(tree, index * call_bytes + name_offset));
    frame.function = text_at(names_, call.u32());
    address = function->start + call.u32();  // An instruction that has the line of the call.
    if (has_start_lines_) frame.start_line = call.u32();
    if (call.overran() || frame.function.empty() || address >= function->end ||
        frames.size() == kMaxInlineDepth) {
      return {{.function = function->name, .start_line = record.start_line}};
    }
  }
  std::ranges::reverse(frames);
  return frames;
}

}  // namespace flame::host::golang
