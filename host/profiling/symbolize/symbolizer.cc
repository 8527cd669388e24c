#include "host/profiling/symbolize/symbolizer.h"

#include <algorithm>

#include "host/profiling/golang/table_search.h"
#include "host/profiling/symbolize/debug_info.h"
#include "host/profiling/symbolize/demangle.h"
#include "host/profiling/symbolize/dwarf_functions.h"
#include "host/profiling/symbolize/folded_code.h"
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

bool is_assembly(std::string_view file) {
  return file.ends_with(".S") || file.ends_with(".s");
}

// With -gline-tables-only, a function has no file but that of its lines. Those of a file that is
// included in the middle of a function say nothing.
void take_file_from_line(SourceFrame& frame) {
  if (frame.file.empty() || frame.file.ends_with(".def") || frame.file.ends_with(".inc")) {
    frame.definition.reset();
  } else {
    frame.definition->file = frame.file;
  }
}

}  // namespace

struct Symbolizer::State {
  explicit State(const binaries::BinaryFiles& binary) : files(binary), symbols(files) {
    const auto file = std::ranges::find_if(files.all, [](const auto& one) {
      return one->dwarf() != nullptr && one->has_debug_info();  // Once open, nothing is presumed.
    });
    if (file != files.all.end()) dwarf.emplace(**file, debug_info.emplace(**file));
    if (files.code) go_table = golang::find_function_table(files.code->elf());
    folded_code.emplace(files, symbols, dwarf ? &*dwarf : nullptr);
  }

  // It says all that Go's DWARF does, so a program has the same frames stripped or not.
  std::vector<SourceFrame> go_frames_at(uint64_t address) const {
    std::vector<SourceFrame> frames;
    if (!go_table) return frames;
    for (const golang::SourceFrame& frame : go_table->frames_at(address)) {
      const std::string file(frame.file);
      frames.push_back({std::string(frame.function), file, frame.line, !frames.empty(),
                        Definition{file, frame.start_line}});
    }
    return frames;
  }

  // There is always one, though it may have no name.
  std::vector<SourceFrame> dwarf_frames_at(uint64_t address) {
    if (!debug_info) return {SourceFrame()};
    std::vector<SourceFrame> frames = debug_info->frames_at(address);
    const std::vector<Dwarf_Die> entries = debug_info->entries_at(address);
    for (size_t depth = 0; depth < std::min(entries.size(), frames.size()); ++depth) {
      SourceFrame& frame = frames[depth];
      frame.definition = dwarf->definition_of(entries[depth]);
      if (frame.definition->is_local && frame.definition->file.empty()) take_file_from_line(frame);
    }
    if (frames.empty()) frames.emplace_back();
    return frames;
  }

  void complete_from(const FunctionSymbol& symbol, SourceFrame& outermost) {
    const bool has_entry = !outermost.function.empty();
    if (!has_entry && !outermost.file.empty() &&
        dwarf->lost_its_code(stem_of(symbol.name), symbol.address)) {
      outermost = {};  // The lines are its twin's.
    }
    if (!outermost.definition) outermost.definition = symbols.definition_of(symbol);
    Definition& definition = *outermost.definition;
    if (definition.parameters.empty() && is_mangled(symbol.name))
      definition.parameters = symbols.definition_of(symbol).parameters;
    // Its inlined copies have only the file of their lines, so it must go by the same.
    if (definition.line == 0 && (!has_entry || definition.is_local) && !outermost.file.empty() &&
        !is_assembly(outermost.file)) {
      if (const auto at_start = debug_info->frames_at(symbol.address); !at_start.empty()) {
        definition.file = at_start.front().file;
        definition.is_local = true;
      }
    }
    if (is_better_name(symbol.name, outermost.function)) outermost.function = readable(symbol.name);
  }

  const Fold* fold_at(uint64_t address) {
    const FunctionSymbol* symbol = symbols.find(address);
    return symbol != nullptr && !go_table ? folded_code->fold_of(*symbol) : nullptr;
  }

  std::vector<SourceFrame> frames_as(const Fold::Member& member, uint64_t address) {
    if (!member.is_described) return {member.function};
    std::vector<SourceFrame> frames = dwarf_frames_at(address);
    frames.front().function = member.function.function;
    std::erase_if(frames, [](const SourceFrame& frame) { return frame.function.empty(); });
    return frames;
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
  std::optional<DwarfFunctions> dwarf;
  std::optional<FoldedCode> folded_code;
  std::optional<golang::FunctionTable> go_table;
  std::optional<PltStubs> plt_stubs;
};

Symbolizer::Symbolizer(const binaries::BinaryFiles& files)
    : state_(std::make_unique<State>(files)) {}

Symbolizer::~Symbolizer() = default;

std::vector<SourceFrame> Symbolizer::symbolize(uint64_t link_address, const Callee* called) {
  std::vector<SourceFrame> frames = state_->go_frames_at(link_address);
  if (!frames.empty()) return frames;
  if (const Fold* fold = state_->fold_at(link_address)) {
    const Fold::Member* member = called != nullptr ? fold->member_for(*called) : nullptr;
    if (member == nullptr) return {{.function = fold->name}};
    // The callee's entry, unlike its symbol, has the definition that its inlined copies have.
    if (!member->is_described && called->is_defined_nearby) return {called->function};
    return state_->frames_as(*member, link_address);
  }
  frames = state_->dwarf_frames_at(link_address);
  if (const FunctionSymbol* symbol = state_->symbols.find(link_address))
    state_->complete_from(*symbol, frames.front());
  if (frames.front().function.empty()) return state_->plt_frames_at(link_address);
  std::erase_if(frames, [](const SourceFrame& frame) { return frame.function.empty(); });
  return frames;
}

bool Symbolizer::is_folded(uint64_t link_address) {
  return state_->fold_at(link_address) != nullptr;
}

std::vector<std::vector<SourceFrame>> Symbolizer::symbolize_each(uint64_t link_address) {
  std::vector<std::vector<SourceFrame>> each{symbolize(link_address)};
  if (const Fold* fold = state_->fold_at(link_address)) {
    for (const Fold::Member& member : fold->members)
      each.push_back(state_->frames_as(member, link_address));
  }
  return each;
}

std::optional<Callee> Symbolizer::callee_of(uint64_t call_address) {
  std::optional<Dwarf_Die> entry;
  if (state_->dwarf) entry = state_->dwarf->callee_of(call_address);
  if (!entry) return std::nullopt;
  return Callee{state_->dwarf->describe(*entry), std::string(unit_file_of(declaration_of(*entry))),
                dwarf_hasattr(&*entry, DW_AT_declaration) == 0};
}

}  // namespace flame::host::symbolize
