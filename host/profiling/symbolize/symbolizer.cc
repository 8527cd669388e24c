#include "host/profiling/symbolize/symbolizer.h"

#include <algorithm>

#include "host/profiling/symbolize/debug_info.h"
#include "host/profiling/symbolize/demangle.h"
#include "host/profiling/symbolize/plt_stubs.h"
#include "host/profiling/symbolize/symbol_table.h"

namespace flame::host::symbolize {
namespace {

std::string readable(std::string_view symbol) {
  const std::string name(symbol);
  return demangle(name).value_or(name);
}

// Whether the symbol is a better name for a function than the one in DWARF.
bool is_better_name(std::string_view symbol, const std::string& dwarf_name) {
  if (dwarf_name.empty()) return true;
  if (dwarf_name.find("::") != std::string::npos) return false;
  // With -g1 or -gline-tables-only, DWARF has no scopes.
  if (symbol.starts_with("_ZN")) return true;
  // libc defines malloc as __libc_malloc. A dot marks a compiler's clone, never an alias.
  return !symbol.starts_with("_Z") && symbol.find('.') == std::string_view::npos &&
         leading_underscores(symbol) < leading_underscores(dwarf_name);
}

}  // namespace

struct Symbolizer::State {
  explicit State(const binaries::BinaryFiles& binary) : files(binary), symbols(files) {
    const auto file = std::ranges::find_if(files.all, &binaries::ElfFile::has_debug_info);
    if (file != files.all.end()) debug_info.emplace(**file);
  }

  std::vector<SourceFrame> plt_frames_at(uint64_t address) {
    if (!files.code) return {};
    if (!plt_stubs) plt_stubs.emplace(*files.code, symbols);
    const std::string_view target = plt_stubs->target_at(address);
    if (target.empty()) return {};
    return {{.function = readable(target) + "@plt"}};
  }

  binaries::BinaryFiles files;  // The rest points into these.
  SymbolTable symbols;
  std::optional<DebugInfo> debug_info;
  std::optional<PltStubs> plt_stubs;
};

Symbolizer::Symbolizer(const binaries::BinaryFiles& files)
    : state_(std::make_unique<State>(files)) {}

Symbolizer::~Symbolizer() = default;

std::vector<SourceFrame> Symbolizer::symbolize(uint64_t link_address, Definitions definitions) {
  std::vector<SourceFrame> frames;
  if (state_->debug_info) frames = state_->debug_info->frames_at(link_address);
  if (state_->debug_info && definitions == Definitions::kInclude) {
    const std::vector<Dwarf_Die> entries = state_->debug_info->entries_at(link_address);
    for (size_t depth = 0; depth < entries.size(); ++depth)
      frames[depth].definition = state_->debug_info->definition_of(entries[depth]);
  }
  if (frames.empty()) frames.emplace_back();
  std::string& outermost = frames.front().function;
  const FunctionSymbol* symbol = state_->symbols.find(link_address);
  if (symbol != nullptr && is_better_name(symbol->name, outermost))
    outermost = readable(symbol->name);
  if (outermost.empty()) return state_->plt_frames_at(link_address);
  std::erase_if(frames, [](const SourceFrame& frame) { return frame.function.empty(); });
  return frames;
}

}  // namespace flame::host::symbolize
