#include "host/profiling/stacks/binary_table.h"

#include <fmt/format.h>

#include <climits>

#include "host/profiling/binaries/fetch_buffer.h"
#include "host/support/text.h"
#include "host/support/units.h"

namespace flame::host::stacks {
namespace {

// Each address without a symbol is named after its module. No kernel gives a longer path.
std::string kept_path(const std::string& path) {
  return path.substr(0, PATH_MAX);
}

// A mapping starts on a page boundary, so it may begin before its segment and share that page
// with the segment before. Without program headers, link addresses are taken as file offsets.
uint64_t link_address_of(const MmapRecord& mapping,
                         const std::vector<base::LoadSegment>& segments) {
  const base::LoadSegment* best = nullptr;
  for (const base::LoadSegment& segment : segments) {
    const bool overlaps = segment.file_offset < mapping.file_offset + mapping.length &&
                          mapping.file_offset < segment.file_offset + segment.file_bytes;
    if (overlaps && (!best || (segment.executable && !best->executable))) best = &segment;
  }
  return mapping.file_offset + (best ? best->link_address - best->file_offset : 0);
}

}  // namespace

model::Module describe_module(const std::string& path, const std::string& build_id,
                              const binaries::FoundBinary& found) {
  model::Module module{.path = support::valid_utf8(kept_path(path)),
                       .build_id = support::to_hex(build_id),
                       .status = found.status,
                       .files = std::make_shared<binaries::BinaryFiles>(found.files),
                       .found_in = found.found_in};
  for (const auto& file : found.files.all)
    module.files_used.push_back(support::valid_utf8(file->name()));
  for (const std::string& file : found.split_dwarf_used)
    module.files_used.push_back(support::valid_utf8(file));
  for (const auto* files : {&found.rejected, &found.passed_over}) {
    for (const binaries::RejectedFile& file : *files) {
      module.files_rejected.push_back(support::valid_utf8(file.path + ": " + file.reason));
    }
  }
  return module;
}

std::string unnamed_function(std::string_view module_path, uint64_t link_address) {
  return fmt::format("{}+{:#x}", support::file_name_of(module_path), link_address);
}

model::FrameId add_frame(model::ProfileBuilder& builder, const symbolize::SourceFrame& source,
                         model::Frame place) {
  place.function = builder.string(source.function);
  place.file = builder.string(source.file);
  place.line = source.line;
  place.inlined = source.inlined;
  if (const auto& known = source.definition) {
    place.definition =
        builder.definition({place.function, builder.string(known->parameters),
                            builder.string(known->file), known->line, known->is_local});
  }
  return builder.frame(place);
}

BinaryId BinaryTable::add(BinaryRecord binary) {
  const auto id = static_cast<BinaryId>(entries_.size());
  Entry& entry = entries_.emplace_back();
  static_cast<BinaryRecord&>(entry) = std::move(binary);
  if (const std::optional<FilesQuality>& stored = entry.stored;
      stored && stored->symbols == FilesQuality::Symbols::kDebugInfo && !stored->has_split_units) {
    entry.board.sound_debug_file_bytes = stored->richest_file_bytes;
  }
  entry.rules.emplace(entry.board.identity.arch, [this, id] { return resolved(id).found->files; });
  return id;
}

void BinaryTable::add_content(BinaryId id, uint64_t offset, std::string_view data) {
  binaries::BoardBinary& binary = entries_[id].board;
  if (offset != binary.image.size() || offset + data.size() > binary.file_bytes ||
      carried_bytes_ > binaries::kMaxFetchedBytes) {
    return;
  }
  binary.image += data;
  if ((carried_bytes_ += data.size()) <= binaries::kMaxFetchedBytes) return;
  builder_.profile().warnings.push_back(
      {"binaries-too-large", "the binaries in the recording exceed the limit of " +
                                 support::size_text(binaries::kMaxFetchedBytes) +
                                 "; give the rest with -s"});
}

BinaryId BinaryTable::fileless(const std::string& name) {
  const std::string path = name.empty() ? "[unknown]" : name;
  const auto [known, added] = fileless_by_name_.try_emplace(path, entries_.size());
  if (added) entries_.emplace_back().board.path = kept_path(path);
  return known->second;
}

unwind::CodeRegion BinaryTable::region_for(const MmapRecord& mapping) {
  unwind::CodeRegion region{
      .start = mapping.start, .end = mapping.start + mapping.length, .tag = mapping.binary};
  Entry& entry = entries_[mapping.binary];
  // With no bias: two such regions would otherwise give different code the same name.
  if (!entry.rules) return region;
  region.rules = &*entry.rules;
  region.load_bias = mapping.start - link_address_of(mapping, entry.board.identity.segments);
  return region;
}

// Containers map one build under many names. Its files are read once, unless another copy may be
// richer.
binaries::FoundBinary BinaryTable::find(Entry& entry) {
  const binaries::BoardBinary& board = entry.board;
  const base::ElfIdentity& identity = board.identity;
  const uint64_t address = identity.segments.empty() ? 0 : identity.segments.front().link_address;
  const Entry*& same_build =
      by_identity_[{identity.arch, identity.build_id, board.code_hash, address}];
  if (same_build && (same_build->found->files.all.front()->has_debug_info() ||
                     (same_build->board.path == board.path &&
                      same_build->board.file_bytes >= board.file_bytes))) {
    entry.symbolizer = same_build->symbolizer;
    return *same_build->found;
  }
  binaries::FoundBinary found = finder_.find(board, entry.fetch);
  finder_.find_split_dwarf(board.path, found);
  if (found.files.code) same_build = &entry;
  return found;
}

const BinaryTable::Entry& BinaryTable::resolved(BinaryId id) {
  Entry& entry = entries_[id];
  if (entry.is_resolved) return entry;

  if (entry.find) entry.found = entry.find();
  if (entry.found) {
    finder_.find_split_dwarf(entry.board.path, *entry.found);
  } else {
    entry.found = entry.rules ? find(entry) : binaries::FoundBinary{};
  }
  std::string().swap(entry.board.image);

  std::vector<model::Module>& modules = builder_.profile().modules;
  if (entry.module == model::kNoModule) {
    entry.module = static_cast<model::ModuleId>(modules.size());
    modules.emplace_back();
  }
  modules[entry.module] =
      describe_module(entry.board.path, entry.board.identity.build_id, *entry.found);
  if (entry.stored) {
    const FilesQuality now = quality_of(*entry.found);
    entry.may_improve_on_stored = may_improve_on(now, *entry.stored);
    model::Module& module = modules[entry.module];
    module.found_in = best_of(now, *entry.stored).found_in;
    if (const model::SymbolStatus stored = status_of(*entry.stored);
        stored < module.status &&
        (entry.stored->symbols > now.symbols || module.status == model::SymbolStatus::kMissing)) {
      module.status = stored;
      module.files_used.insert(module.files_used.begin(), "the recording's own names");
    }
  }
  entry.is_resolved = true;
  return entry;
}

std::vector<symbolize::SourceFrame> BinaryTable::symbolize(BinaryId id, uint64_t link_address) {
  const binaries::BinaryFiles& files = resolved(id).found->files;
  if (files.all.empty()) return {};
  std::optional<symbolize::Symbolizer>& symbolizer = *entries_[id].symbolizer;
  if (!symbolizer) symbolizer.emplace(files);
  return symbolizer->symbolize(link_address);
}

}  // namespace flame::host::stacks
