#include "host/binaries/elf_index.h"

#include <utility>

#include "host/binaries/tree_store.h"
#include "proto/error.h"

namespace flame {

namespace fs = std::filesystem;

TreeIndex::TreeIndex(fs::path root, Symlinks symlinks, const std::optional<fs::path>& store)
    : root_(std::move(root)), symlinks_(symlinks) {
  if (!store) return;
  stored_at_ = stored_listing_path(*store, root_, symlinks_);
  listing_ = load_listing(*stored_at_).value_or(TreeListing());
  collect_files();
}

ScanWork TreeIndex::refresh() {
  if (std::exchange(is_fresh_, true)) return {};
  const ScanWork work = scan_tree(root_, symlinks_, listing_);
  if (work.found_change) {
    collect_files();
    try {
      if (stored_at_) store_listing(*stored_at_, listing_);
    } catch (const Error&) {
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

}  // namespace flame
