#include "host/profiling/annotate/instructions.h"

#include <fmt/format.h>

#include <algorithm>
#include <charconv>
#include <set>

#include "common/base/error.h"
#include "host/profiling/model/plain_name.h"
#include "host/profiling/symbolize/demangle.h"
#include "host/support/text.h"

namespace flame::host::annotate {
namespace {

constexpr uint64_t kMaxBytesWithoutSymbol = 1 << 16;

using symbolize::stem_of;

// Demangled, but with its suffix.
std::string readable(std::string_view symbol) {
  const std::string stem(stem_of(symbol));
  const std::optional<std::string> name = symbolize::demangle(stem);
  return name ? *name + std::string(symbol.substr(stem.size())) : std::string(symbol);
}

std::string with_offset(std::string_view symbol, uint64_t offset) {
  return readable(symbol) + (offset == 0 ? "" : fmt::format("+{:#x}", offset));
}

bool is_same_function(const symbolize::SourceFrame& a, const symbolize::SourceFrame& b) {
  if (model::plain_name(a.function).name != model::plain_name(b.function).name) return false;
  // Without debug data, a symbol's file and parameters set it apart.
  const Place place = defined_at(a);
  return place == defined_at(b) &&
         (place.line > 0 || a.inlined || b.inlined || a.definition == b.definition);
}

}  // namespace

Place defined_at(const symbolize::SourceFrame& frame) {
  if (!frame.definition || frame.definition->line == 0) return {};
  return make_place(frame.definition->file, frame.definition->line);
}

BinaryCode::BinaryCode(const binaries::BinaryFiles& files)
    : files_(files), symbolizer_(files), symbols_(files) {
  const auto file = std::ranges::find_if(files.all, &binaries::ElfFile::has_symbol_table);
  if (file == files.all.end()) return;
  std::vector<symbolize::AddressRange> ranges;
  for (const symbolize::ElfSymbol& symbol : symbolize::static_symbols_of(**file)) {
    const GElf_Sym& entry = symbol.entry;
    if (GELF_ST_TYPE(entry.st_info) != STT_OBJECT || entry.st_size == 0) continue;
    ranges.push_back(
        {entry.st_value, entry.st_value + entry.st_size, static_cast<uint32_t>(variables_.size())});
    variables_.push_back(symbol);
  }
  variable_map_ = symbolize::AddressMap(std::move(ranges));
}

symbolize::SourceFrame BinaryCode::source_of(const model::Frame& frame, const std::string& name) {
  for (const auto& frames : symbolizer_.symbolize_each(frame.link_address)) {
    for (const symbolize::SourceFrame& source : frames) {
      if (source.line == frame.line && source.inlined == frame.inlined &&
          model::plain_name(source.function).name == name) {
        return source;
      }
    }
  }
  return {name};
}

bool BinaryCode::describes(const model::Frame& frame) {
  if (frame.kind == model::FunctionKind::kUnnamed || files_.all.front()->has_debug_info()) {
    return true;
  }
  const std::vector<symbolize::SourceFrame> frames = symbolizer_.symbolize(frame.link_address);
  return !frames.empty() && (frame.line == 0 || frames.back().line != 0);
}

bool BinaryCode::names_file(uint64_t address, const std::string& file) {
  const std::string wanted = make_place(file, 1).file;
  for (const auto& frames : symbolizer_.symbolize_each(address)) {
    for (const symbolize::SourceFrame& source : frames) {
      if (make_place(source.file, 1).file == wanted || defined_at(source).file == wanted)
        return true;
    }
  }
  return false;
}

std::string BinaryCode::outermost_name(uint64_t address) {
  const std::vector<symbolize::SourceFrame> frames = symbolizer_.symbolize(address);
  return frames.empty() ? "" : frames.front().function;
}

// For code that has a name but no symbol, as a PLT stub has.
symbolize::AddressRange BinaryCode::same_name_range(uint64_t address) {
  const std::string name = outermost_name(address);
  symbolize::AddressRange range{address, address + 1};
  const auto goes_on = [&](uint64_t next) {
    return range.end - range.begin < kMaxBytesWithoutSymbol && outermost_name(next) == name;
  };
  while (goes_on(range.begin - 1)) --range.begin;
  while (goes_on(range.end)) ++range.end;
  return range;
}

std::vector<symbolize::AddressRange> BinaryCode::ranges_of(const AnnotatedFunction& function) {
  std::vector<symbolize::AddressRange> ranges;
  std::set<std::string_view> stems;
  for (const auto& [address, cost] : function.sampled_addresses) {
    if (const symbolize::FunctionSymbol* symbol = symbols_.find(address)) {
      stems.insert(stem_of(symbol->name));
    } else if (ranges.empty() || address >= ranges.back().end) {
      ranges.push_back(same_name_range(address));
    }
  }
  for (const symbolize::FunctionSymbol& symbol : symbols_.all()) {
    if (!stems.contains(stem_of(symbol.name))) continue;
    const symbolize::AddressRange range{symbol.address, symbol.address + symbol.bytes};
    const bool is_alias = !ranges.empty() && ranges.back().begin == range.begin;
    if (!is_alias) ranges.push_back(range);
  }
  return ranges;
}

// False if the instruction is not the function's.
bool BinaryCode::place(const AnnotatedFunction& function, AnnotatedInstruction& instruction) {
  for (const auto& frames : symbolizer_.symbolize_each(instruction.address)) {
    const auto frame = std::find_if(frames.rbegin(), frames.rend(), [&](const auto& source) {
      return is_same_function(source, function.source);
    });
    if (frame == frames.rend()) continue;
    instruction.place = make_place(frame->file, frame->line);
    if (frame != frames.rbegin()) instruction.inlined_callee = frames.back().function;
    const symbolize::FunctionSymbol* symbol = own_symbol_at(instruction.address);
    instruction.symbol = symbol ? readable(symbol->name) : frames.front().function;
    return true;
  }
  return false;
}

// Null for folded code too, whose symbol may be another function's.
const symbolize::FunctionSymbol* BinaryCode::own_symbol_at(uint64_t address) {
  return symbolizer_.is_folded(address) ? nullptr : symbols_.find(address);
}

std::string BinaryCode::label_of(uint64_t address) {
  if (const symbolize::FunctionSymbol* symbol = own_symbol_at(address)) {
    return with_offset(symbol->name, address - symbol->address);
  }
  if (const auto index = variable_map_.find(address)) {
    return with_offset(variables_[*index].name, address - variables_[*index].entry.st_value);
  }
  return outermost_name(address);
}

// "call 1030 <origin+0x1030>" becomes "call 1030 <memcpy@plt>".
std::string BinaryCode::relabelled(const std::string& text) {
  const size_t open = text.find(" <");
  const size_t close = text.find('>', open);
  if (open == 0 || close == support::kAbsent) return text;
  const size_t digits = text.find_last_not_of("0123456789abcdef", open - 1) + 1;
  uint64_t address = 0;
  if (std::from_chars(&text[digits], &text[open], address, 16).ec != std::errc()) return text;
  const std::string label = label_of(address);
  return text.substr(0, open) + (label.empty() ? "" : " <" + label + ">") + text.substr(close + 1);
}

std::vector<AnnotatedInstruction> BinaryCode::instructions_of(const AnnotatedFunction& function,
                                                              const ObjdumpOptions& objdump) {
  if (!files_.code) {
    throw base::Error(
        "a debug file does not hold them; give the stripped binary too, with another -s");
  }
  const std::map<uint64_t, std::string> listing = disassemble(files_, ranges_of(function), objdump);
  // A caller's address is the last byte of its call.
  std::map<uint64_t, Cost> costs;
  for (const auto& [address, cost] : function.sampled_addresses) {
    const auto after = listing.upper_bound(address);
    if (after != listing.begin()) costs[std::prev(after)->first].add(cost);
  }
  std::vector<AnnotatedInstruction> instructions;
  for (const auto& [address, text] : listing) {
    AnnotatedInstruction instruction{.address = address, .cost = costs[address]};
    if (!place(function, instruction) && instruction.cost.total() == 0) continue;
    instruction.text = relabelled(text);
    instructions.push_back(std::move(instruction));
  }
  return instructions;
}

}  // namespace flame::host::annotate
