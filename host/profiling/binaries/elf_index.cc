#include "host/profiling/binaries/elf_index.h"

#include <fstream>
#include <utility>

#include "common/base/byte_reader.h"
#include "common/base/error.h"
#include "host/profiling/binaries/cache_space.h"
#include "host/profiling/binaries/checked_file.h"

namespace flame::host::binaries {
namespace {

namespace fs = std::filesystem;

// Raise it with any change to the layout, or to which files a scan lists and how it tells them.
constexpr const char* kVersionSuffix = ".v3";

template <typename Number>
void write_number(std::string& out, Number value) {
  out.append(reinterpret_cast<const char*>(&value), sizeof value);
}

void write_text(std::string& out, const std::string& value) {
  write_number<uint32_t>(out, value.size());
  out += value;
}

void write_entry(std::string& out, const ListedEntry& entry) {
  write_text(out, entry.name);
  write_number(out, entry.stamp);
  write_number<uint8_t>(out, entry.identity.has_value());
  if (!entry.identity) return;
  write_number<uint8_t>(out, entry.is_repeat);
  write_number(out, static_cast<uint8_t>(entry.identity->arch));
  write_text(out, entry.identity->build_id);
  write_number<uint32_t>(out, entry.identity->segments.size());
  for (const base::LoadSegment& segment : entry.identity->segments) {
    write_number(out, segment.file_offset);
    write_number(out, segment.file_bytes);
    write_number(out, segment.link_address);
    write_number<uint8_t>(out, segment.executable);
  }
}

std::string read_text(base::ByteReader& in) {
  return std::string(in.bytes(in.u32()));
}

ListedEntry read_entry(base::ByteReader& in) {
  ListedEntry entry{read_text(in), in.take<Stamp>()};
  if (in.take<uint8_t>() == 0) return entry;
  entry.is_repeat = in.take<uint8_t>() != 0;
  base::ElfIdentity identity{static_cast<arch::Arch>(in.take<uint8_t>()), read_text(in)};
  for (auto left = in.u32(); left > 0; --left) {
    identity.segments.push_back({in.u64(), in.u64(), in.u64(), in.take<uint8_t>() != 0});
  }
  entry.identity = std::move(identity);
  return entry;
}

TreeListing read_listing(base::ByteReader in) {
  TreeListing listing;
  while (!in.rest().empty()) {
    ListedDirectory& directory = listing.try_emplace(listing.end(), read_text(in))->second;
    directory.stamp = in.take<Stamp>();
    for (auto left = in.u32(); left > 0; --left) {
      directory.entries.push_back(read_entry(in));
    }
  }
  return listing;
}

// Where in `directory` the listing of a tree is kept. Two trees that shared a name would only cost
// each other a scan, since their stamps differ.
fs::path stored_listing_path(const fs::path& directory, const fs::path& root, Symlinks symlinks) {
  std::error_code error;
  const size_t key = std::hash<std::string>()(fs::canonical(root, error).string());
  return directory / ((symlinks == Symlinks::kFollow ? "tree-" : "root-") + std::to_string(key) +
                      kVersionSuffix);
}

// Empty if the file is absent or damaged.
TreeListing load_listing(const fs::path& file) {
  std::error_code error;
  const uintmax_t size = fs::file_size(file, error);
  if (error) return {};
  std::string bytes(size, '\0');
  std::ifstream(file, std::ios::binary).read(bytes.data(), static_cast<std::streamsize>(size));
  const std::optional<std::string_view> content = checked_content(bytes);
  if (!content) return {};
  try {
    return read_listing(base::ByteReader(*content, "the index is truncated"));
  } catch (const base::Error&) {
    return {};
  }
}

// Atomic, so that of two runs at once the later one's stands. Throws Error.
void store_listing(const fs::path& file, const TreeListing& listing) {
  std::string out;
  for (const auto& [path, directory] : listing) {
    write_text(out, path);
    write_number(out, directory.stamp);
    write_number<uint32_t>(out, directory.entries.size());
    for (const ListedEntry& entry : directory.entries) write_entry(out, entry);
  }
  write_checked_file(file, out, "cannot save the index " + file.string());
}

}  // namespace

TreeIndex::TreeIndex(fs::path root, Symlinks symlinks, const std::optional<fs::path>& store)
    : root_(std::move(root)), symlinks_(symlinks) {
  if (!store) return;
  stored_at_ = stored_listing_path(*store, root_, symlinks_);
  hold_in_cache(*stored_at_);
  listing_ = load_listing(*stored_at_);
  collect_files();
}

ScanWork TreeIndex::refresh() {
  if (std::exchange(is_fresh_, true)) return {};
  const ScanWork work = scan_tree(root_, symlinks_, listing_);
  if (work.found_change) {
    collect_files();
    try {
      if (stored_at_) store_listing(*stored_at_, listing_);
    } catch (const base::Error&) {
      stored_at_.reset();  // The next run is slower, and no less right.
    }
  }
  listing_.clear();
  return work;
}

void TreeIndex::collect_files() {
  files_.clear();
  for (const auto& [path, directory] : listing_) {
    for (const ListedEntry& entry : directory.entries) {
      if (!entry.identity || entry.is_repeat) continue;
      files_.push_back({root_ / (path + entry.name), entry.name, *entry.identity});
    }
  }
}

std::vector<IndexedFile> index_tree(const fs::path& root, Symlinks symlinks,
                                    const std::optional<fs::path>& store) {
  TreeIndex index(root, symlinks, store);
  index.refresh();
  return index.files();
}

}  // namespace flame::host::binaries
