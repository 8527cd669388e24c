#pragma once

#include <atomic>
#include <cstdint>
#include <vector>

#include "agent/os/scratch_dir.h"
#include "agent/probes/footprint.h"

namespace flame::agent::probes {

// Files of equal size, seen as one row of blocks whose contents can be told right from wrong.
// Several threads may use it, each with its own number. Failures throw Error.
class FileSet {
 public:
  struct Shape {
    uint64_t files = 0;
    uint64_t blocks_per_file = 0;
    uint64_t block_bytes = 0;
    uint64_t most_blocks_at_once = 1;  // For thread 0; the others move one.
    size_t threads = 1;

    uint64_t blocks() const { return files * blocks_per_file; }
    uint64_t buffer_bytes() const { return 2 * (most_blocks_at_once + threads - 1) * block_bytes; }
  };

  FileSet(os::ScratchDir& directory, const Shape& shape);

  const Shape& shape() const { return shape_; }
  int descriptor(size_t file) const { return files_[file].get(); }
  // False if the file system cannot.
  bool bypass_page_cache();
  void drop_from_page_cache();
  void keep_first(size_t files);
  // Later writes differ from earlier ones, so that one that is lost shows.
  void next_version() { ++version_; }

  // The blocks lie in one file.
  void write(size_t thread, uint64_t first, uint64_t count);
  // Checks that each sector is from the right place, which costs little.
  void read(size_t thread, uint64_t first, uint64_t count);
  void sync(size_t file);
  // Checks every byte against the last write, if there was one. No other thread may be at work.
  void verify(uint64_t block);

  uint64_t wrong_blocks() const { return wrong_blocks_; }

 private:
  uint64_t* buffer(size_t thread, bool for_reading) const;
  void stamp(uint64_t* words, uint64_t block, uint8_t version) const;
  void transfer(uint64_t* words, uint64_t first, uint64_t count, bool writing);

  const os::ScratchDir& directory_;
  Shape shape_;
  FreshMemory buffers_;
  std::vector<base::UniqueFd> files_;
  std::vector<std::atomic<uint8_t>> versions_;  // Of each block; 0 until it is written.
  uint8_t version_ = 1;
  std::atomic<size_t> wrong_blocks_ = 0;
};

}  // namespace flame::agent::probes
