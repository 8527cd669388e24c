#include "host/binaries/tree_store.h"

#include <fstream>
#include <utility>

#include "host/binaries/checked_file.h"
#include "proto/byte_reader.h"
#include "proto/error.h"

namespace flame {
namespace {

namespace fs = std::filesystem;

// Raise it with any change to the layout, or to which files a scan lists and how it tells them.
constexpr const char* kVersionSuffix = ".v1";

class Writer {
 public:
  template <typename Number>
  void number(Number value) {
    bytes_.append(reinterpret_cast<const char*>(&value), sizeof value);
  }
  void text(const std::string& value) {
    number<uint32_t>(value.size());
    bytes_ += value;
  }
  const std::string& bytes() const { return bytes_; }

 private:
  std::string bytes_;
};

void write_entry(Writer& out, const ListedEntry& entry) {
  out.text(entry.name);
  out.number(entry.stamp);
  out.number<uint8_t>(entry.identity.has_value());
  if (!entry.identity) return;
  out.number<uint8_t>(entry.is_repeat);
  out.number(static_cast<uint8_t>(entry.identity->arch));
  out.text(entry.identity->build_id);
  out.number<uint32_t>(entry.identity->segments.size());
  for (const LoadSegment& segment : entry.identity->segments) {
    out.number(segment.file_offset);
    out.number(segment.file_bytes);
    out.number(segment.link_address);
    out.number<uint8_t>(segment.executable);
  }
}

std::string read_text(ByteReader& in) {
  return std::string(in.bytes(in.u32()));
}

ListedEntry read_entry(ByteReader& in) {
  ListedEntry entry{read_text(in), in.take<Stamp>()};
  if (in.take<uint8_t>() == 0) return entry;
  entry.is_repeat = in.take<uint8_t>() != 0;
  ElfIdentity identity{static_cast<Arch>(in.take<uint8_t>()), read_text(in)};
  for (auto left = in.u32(); left > 0; --left) {
    identity.segments.push_back({in.u64(), in.u64(), in.u64(), in.take<uint8_t>() != 0});
  }
  entry.identity = std::move(identity);
  return entry;
}

TreeListing read_listing(ByteReader in) {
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

}  // namespace

// Two trees that shared a name would only cost each other a scan, since their stamps differ.
fs::path stored_listing_path(const fs::path& directory, const fs::path& root, Symlinks symlinks) {
  std::error_code error;
  const size_t key = std::hash<std::string>()(fs::canonical(root, error).string());
  return directory / ((symlinks == Symlinks::kFollow ? "tree-" : "root-") + std::to_string(key) +
                      kVersionSuffix);
}

std::optional<TreeListing> load_listing(const fs::path& file) {
  std::error_code error;
  const uintmax_t size = fs::file_size(file, error);
  if (error) return std::nullopt;
  std::string bytes(size, '\0');
  std::ifstream(file, std::ios::binary).read(bytes.data(), static_cast<std::streamsize>(size));
  const std::optional<std::string_view> content = checked_content(bytes);
  if (!content) return std::nullopt;
  try {
    return read_listing(ByteReader(*content, "the index is truncated"));
  } catch (const Error&) {
    return std::nullopt;
  }
}

void store_listing(const fs::path& file, const TreeListing& listing) {
  Writer out;
  for (const auto& [path, directory] : listing) {
    out.text(path);
    out.number(directory.stamp);
    out.number<uint32_t>(directory.entries.size());
    for (const ListedEntry& entry : directory.entries) write_entry(out, entry);
  }
  write_checked_file(file, out.bytes(), "cannot save the index " + file.string());
}

}  // namespace flame
