#include "host/recording/binary_table.h"

#include <climits>

#include "host/binaries/fetch_buffer.h"
#include "host/support/text.h"
#include "host/support/units.h"

namespace flame {
namespace {

static_assert(std::size(kArchTable) == wire::Arch_MAX, "wire::Arch needs a value for each");

// Each address without a symbol is named after its module. No kernel gives a longer path.
std::string kept_path(const std::string& path) {
  return path.substr(0, PATH_MAX);
}

// A mapping starts on a page boundary, so it may begin before its segment and share that page
// with the segment before. Without program headers, link addresses are taken as file offsets.
uint64_t link_address_of(const wire::Mapping& mapping, const std::vector<LoadSegment>& segments) {
  const LoadSegment* best = nullptr;
  for (const LoadSegment& segment : segments) {
    const bool overlaps = segment.file_offset < mapping.file_offset() + mapping.length() &&
                          mapping.file_offset() < segment.file_offset + segment.file_bytes;
    if (overlaps && (!best || (segment.executable && !best->executable))) best = &segment;
  }
  return mapping.file_offset() + (best ? best->link_address - best->file_offset : 0);
}

}  // namespace

Module describe_module(const std::string& path, const std::string& build_id,
                       const FoundBinary& found) {
  Module module{.path = valid_utf8(kept_path(path)),
                .build_id = to_hex(build_id),
                .status = found.status,
                .files = std::make_shared<BinaryFiles>(found.files)};
  for (const auto& file : found.files.all) module.files_used.push_back(valid_utf8(file->name()));
  for (const auto* files : {&found.rejected, &found.passed_over}) {
    for (const RejectedFile& file : *files) {
      module.files_rejected.push_back(valid_utf8(file.path + ": " + file.reason));
    }
  }
  return module;
}

Arch arch_from_wire(wire::Arch arch) {
  return wire::Arch_IsValid(arch) ? static_cast<Arch>(arch) : Arch::kUnknown;
}

BoardBinary board_binary_from_wire(const wire::Binary& binary) {
  BoardBinary board{.path = kept_path(binary.path()),
                    .identity = {arch_from_wire(binary.arch()), binary.build_id()},
                    .code_hash = binary.code_hash(),
                    .file_bytes = binary.file_bytes()};
  for (const wire::Segment& segment : binary.segments()) {
    board.identity.segments.push_back({segment.file_offset(), segment.file_bytes(),
                                       segment.link_address(), segment.executable()});
  }
  return board;
}

BinaryTable::BinaryTable(const SearchPaths& paths, FetchFromBoard fetch, ProfileBuilder& builder)
    : finder_(paths), fetch_(std::move(fetch)), builder_(builder) {
  if (fetch_) finder_.scan_trees();  // A pause later on would cost the board samples.
}

void BinaryTable::apply(const wire::Binary& binary) {
  const auto tag = static_cast<uint32_t>(entries_.size());
  if (binary.id() == 0 || !tag_by_wire_id_.try_emplace(binary.id(), tag).second) return;

  Entry& entry = entries_.emplace_back();
  entry.wire_id = binary.id();
  entry.unreadable_reason = binary.unreadable_reason();
  entry.board = board_binary_from_wire(binary);
  entry.rules.emplace(entry.board.identity.arch,
                      [this, tag] { return resolved(tag).found->files; });
}

void BinaryTable::add_found(uint32_t wire_id, BoardBinary board, FoundBinary found) {
  wire::Binary binary;
  binary.set_id(wire_id);
  binary.set_arch(static_cast<wire::Arch>(board.identity.arch));
  apply(binary);
  entries_.back().board = std::move(board);
  entries_.back().found = std::move(found);
}

void BinaryTable::apply(const wire::BinaryContent& content) {
  const auto known = tag_by_wire_id_.find(content.binary_id());
  if (known == tag_by_wire_id_.end()) return;
  BoardBinary& binary = entries_[known->second].board;
  const uint64_t bytes = content.data().size();
  if (content.offset() != binary.image.size() || content.offset() + bytes > binary.file_bytes ||
      carried_bytes_ > kMaxFetchedBytes) {
    return;
  }
  binary.image += content.data();
  if ((carried_bytes_ += bytes) <= kMaxFetchedBytes) return;
  builder_.profile().warnings.push_back(
      {"binaries-too-large", "the binaries in the recording exceed the limit of " +
                                 size_text(kMaxFetchedBytes) + "; give the rest with -s"});
}

uint32_t BinaryTable::fileless(const std::string& name) {
  const auto [known, added] = tag_by_fileless_name_.try_emplace(name, entries_.size());
  if (added) entries_.emplace_back().board.path = kept_path(name);
  return known->second;
}

CodeRegion BinaryTable::region_for(const wire::Mapping& mapping) {
  CodeRegion region{.start = mapping.start(), .end = mapping.start() + mapping.length()};
  const auto known = tag_by_wire_id_.find(mapping.binary_id());
  if (known == tag_by_wire_id_.end()) {
    // With no bias: two such regions would otherwise give different code the same name.
    region.tag = mapping.name().empty() ? unknown_code() : fileless(mapping.name());
    return region;
  }
  Entry& entry = entries_[known->second];
  region.tag = known->second;
  region.rules = &*entry.rules;
  region.load_bias = mapping.start() - link_address_of(mapping, entry.board.identity.segments);
  return region;
}

// Containers map one build under many names. Its files are read once, unless another copy may be
// richer.
FoundBinary BinaryTable::find(Entry& entry) {
  const BoardBinary& board = entry.board;
  const Entry*& twin =
      by_identity_[{board.identity.arch, board.identity.build_id, board.code_hash}];
  if (twin && (twin->found->status == SymbolStatus::kDebugInfo ||
               (twin->board.path == board.path && twin->board.file_bytes >= board.file_bytes))) {
    entry.symbolizer = twin->symbolizer;
    return *twin->found;
  }
  BinaryFinder::Fetch fetch;
  if (fetch_) fetch = [&](std::ostream& out) { fetch_(entry.wire_id, out); };
  FoundBinary found = finder_.find(board, fetch);
  if (found.files.code) twin = &entry;
  return found;
}

const BinaryTable::Entry& BinaryTable::resolved(uint32_t tag) {
  Entry& entry = entries_[tag];
  if (entry.module != kNoModule) return entry;

  if (!entry.found) entry.found = entry.wire_id == 0 ? FoundBinary{} : find(entry);
  std::string().swap(entry.board.image);

  std::vector<Module>& modules = builder_.profile().modules;
  entry.module = static_cast<ModuleId>(modules.size());
  modules.push_back(describe_module(entry.board.path, entry.board.identity.build_id, *entry.found));
  return entry;
}

std::vector<SourceFrame> BinaryTable::symbolize(uint32_t tag, uint64_t link_address) {
  const BinaryFiles& files = resolved(tag).found->files;
  if (files.all.empty()) return {};
  std::optional<Symbolizer>& symbolizer = *entries_[tag].symbolizer;
  if (!symbolizer) symbolizer.emplace(files);
  return symbolizer->symbolize(link_address);
}

}  // namespace flame
