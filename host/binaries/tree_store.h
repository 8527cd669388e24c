#pragma once

#include <filesystem>
#include <optional>

#include "host/binaries/tree_scan.h"

namespace flame {

// Where in `directory` the listing of a tree is kept. The format's version is part of the name.
std::filesystem::path stored_listing_path(const std::filesystem::path& directory,
                                          const std::filesystem::path& root, Symlinks symlinks);

// Nothing if the file is absent or damaged.
std::optional<TreeListing> load_listing(const std::filesystem::path& file);

// Atomic, so that of two runs at once the later one's stands. Throws Error.
void store_listing(const std::filesystem::path& file, const TreeListing& listing);

}  // namespace flame
