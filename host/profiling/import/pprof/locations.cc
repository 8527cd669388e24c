#include "host/profiling/import/pprof/locations.h"

#include <fmt/format.h>

#include <boost/algorithm/hex.hpp>
#include <utility>

#include "host/profiling/binaries/board_paths.h"
#include "host/profiling/import/pprof/conventions.h"
#include "host/profiling/symbolize/demangle.h"
#include "host/support/text.h"
#include "host/support/words.h"

namespace flame::host::pprof {
namespace {

constexpr std::string_view kHexDigits = "0123456789abcdefABCDEF";

std::string module_path(const std::string& file) {
  if (!file.starts_with(kKernelFile)) return file.empty() ? "[unknown]" : file;
  // perf puts the name of a symbol here, as in "[kernel.kallsyms]_text".
  const std::string rest = file.substr(kKernelFile.size());
  return rest.empty() || rest.starts_with('_') ? std::string(kKernelModule) : rest;
}

}  // namespace

Locations::Locations(const Tables& tables, const binaries::SearchPaths& paths,
                     bool has_link_addresses, model::ProfileBuilder& builder)
    : tables_(tables),
      table_(paths, builder),
      has_link_addresses_(has_link_addresses),
      builder_(builder) {}

Locations::Binary& Locations::binary_of(const Mapping& mapping) {
  const auto [entry, added] =
      binaries_.try_emplace({tables_.text(mapping.file()), tables_.text(mapping.build_id())});
  const auto& [file, build_id] = entry->first;
  Binary& binary = entry->second;
  if (!added) return binary;
  std::vector<model::Module>& modules = builder_.profile().modules;
  binary.module = static_cast<model::ModuleId>(modules.size());
  binary.kernel = file.starts_with(kKernelFile) || file.ends_with(".ko");
  modules.push_back(
      {module_path(file), build_id,
       mapping.has_lines() ? model::SymbolStatus::kDebugInfo : model::SymbolStatus::kSymbols});
  return binary;
}

void Locations::seek(Binary& binary, const Mapping& mapping) {
  if (std::exchange(binary.was_sought, true) || binary.kernel) return;
  const model::Module& module = builder_.profile().modules[binary.module];
  if (!support::consists_of(module.build_id, kHexDigits) || module.build_id.size() % 2 != 0) return;
  const std::string build_id(binaries::unpadded_build_id(boost::algorithm::unhex(module.build_id)));
  if (build_id.empty()) return;
  binaries::BoardBinary board{module.path, {.build_id = build_id}};
  // The mapping is then the board's code segment, which may have been prelinked.
  if (has_link_addresses_ && mapping.limit() > mapping.start()) {
    board.identity.segments = {
        {mapping.file_offset(), mapping.limit() - mapping.start(), mapping.start(), true}};
  }
  const stacks::BinaryId id = table_.add({.board = board, .module = binary.module});
  const binaries::FoundBinary& found = *table_.resolved(id).found;
  // A split debug file alone does not say where in the program its code lies.
  if (found.files.code) {
    binary.segments = found.files.code->identity().segments;
    binary.rules.emplace(found.files.code->identity().arch,
                         [files = found.files] { return files; });
  }
  if (found.files.code || (has_link_addresses_ && !found.files.all.empty())) binary.id = id;
}

// Without the file's segments, its offset in the file.
uint64_t Locations::link_address_of(const Location& location, const Binary& binary) const {
  if (has_link_addresses_ || location.mapping_id() == 0 || binary.kernel) return location.address();
  const Mapping& mapping = tables_.mapping(location.mapping_id());
  const uint64_t offset = location.address() - mapping.start() + mapping.file_offset();
  for (const base::LoadSegment& segment : binary.segments) {
    const uint64_t within = offset - segment.file_offset;
    if (within < segment.file_bytes) return segment.link_address + within;
  }
  return offset;
}

std::vector<symbolize::SourceFrame> Locations::stated_frames(const Location& location) const {
  constexpr size_t kMaxBytes = 64 << 20;
  std::vector<symbolize::SourceFrame> frames;
  size_t bytes = 0;
  for (int index = location.lines_size(); index-- > 0;) {
    const Line& line = location.lines(index);
    if (line.function_id() == 0) continue;
    const Function& function = tables_.function(line.function_id());
    const std::string name = tables_.text(function.name() ? function.name() : function.symbol());
    if (name.empty()) continue;
    frames.push_back({.function = symbolize::demangle(name).value_or(name),
                      .file = tables_.text(function.file()),
                      .line = std::in_range<uint32_t>(line.line()) ? uint32_t(line.line()) : 0,
                      .inlined = !frames.empty()});
    // Only a mangled name tells overloads apart: a function's file here is that of its lines.
    const std::string symbol = symbolize::is_mangled(name) ? name : tables_.text(function.symbol());
    if (std::string parameters = symbolize::demangled_parameters(symbol);
        !parameters.empty() && frames.back().function.find(parameters) == support::kAbsent) {
      bytes += parameters.size();
      frames.back().definition = {.parameters = std::move(parameters)};
    }
    bytes +=
        sizeof(symbolize::SourceFrame) + frames.back().function.size() + frames.back().file.size();
    if (bytes > kMaxBytes) tables_.refuse("one location expands to over 64 MiB");
  }
  return frames;
}

std::vector<model::FrameId> Locations::new_frames(const Location& location) {
  Binary& binary =
      location.mapping_id() == 0 ? no_binary_ : binary_of(tables_.mapping(location.mapping_id()));
  std::vector<symbolize::SourceFrame> sources = stated_frames(location);
  if (sources.size() == 1 && sources[0].function == kNoStack) return {};
  bool unnamed =
      sources.empty() || (sources.size() == 1 && support::has_hex_offset(sources[0].function));
  if (unnamed && location.mapping_id() != 0) seek(binary, tables_.mapping(location.mapping_id()));
  const uint64_t address = link_address_of(location, binary);
  if (unnamed && binary.id) {
    if (std::vector<symbolize::SourceFrame> found = table_.symbolize(*binary.id, address);
        !found.empty()) {
      sources = std::move(found);
      unnamed = false;
    }
  }
  if (sources.empty()) {
    const std::string path = binary.module == model::kNoModule
                                 ? "[unknown]"
                                 : builder_.profile().modules[binary.module].path;
    const auto start = binary.rules ? unwind::function_start(*binary.rules, address) : std::nullopt;
    sources.push_back({stacks::unnamed_function(path, start.value_or(address))});
  }
  binary.has_unnamed |= unnamed;

  model::Frame place{.module = binary.module, .link_address = address, .kernel = binary.kernel};
  std::vector<model::FrameId> frames;
  frames.reserve(sources.size());
  for (const symbolize::SourceFrame& source : sources) {
    place.kind = model::imported_kind(source.function, !unnamed);
    frames.push_back(stacks::add_frame(builder_, source, place));
  }
  return frames;
}

const std::vector<model::FrameId>& Locations::frames_of(uint64_t location_id) {
  std::vector<model::FrameId>& frames = frames_[location_id];
  if (frames.empty()) frames = new_frames(tables_.location(location_id));
  return frames;
}

void Locations::explain(std::vector<model::Warning>& warnings) const {
  std::vector<std::string> wanting;
  for (const auto& [key, binary] : binaries_) {
    const model::Module& module = builder_.profile().modules[binary.module];
    if (!binary.has_unnamed || binary.kernel || module.path.starts_with('[')) continue;
    if (binary.id && module.status != model::SymbolStatus::kStripped) continue;
    wanting.push_back(module.path + (module.build_id.empty() ? " (no build id)" : ""));
  }
  if (wanting.empty()) return;
  warnings.push_back({"symbols-missing",
                      fmt::format("the profile leaves code unnamed in {}; give -s the unstripped "
                                  "binaries, which are matched by build id",
                                  support::joined(wanting))});
}

}  // namespace flame::host::pprof
