#include "agent/probes/system/file_set.h"

#include <fcntl.h>

#include <algorithm>

#include "agent/probes/system/loops.h"
#include "common/base/error.h"

namespace flame::agent::probes {
namespace {

// Each sector begins with its place in the set and its version. The rest is noise, so that
// no block compresses and no two are alike.
constexpr size_t kWordsPerSector = 512 / sizeof(uint64_t);

}  // namespace

FileSet::FileSet(os::ScratchDir& directory, const Shape& shape)
    : directory_(directory),
      shape_(shape),
      buffers_(shape.buffer_bytes(), FreshMemory::Pages::kDefault),
      versions_(shape.blocks()) {
  const size_t block_words = shape.block_bytes / sizeof(uint64_t);
  uint64_t* words = buffer(0, false);
  uint64_t random = system_loops::random_seed(0);
  for (size_t at = 0; at < shape.buffer_bytes() / sizeof(uint64_t); ++at) {
    words[at] = at < block_words ? system_loops::next_random(random) : words[at - block_words];
  }
  files_.reserve(shape.files);
  try {
    while (files_.size() < shape.files) files_.push_back(directory.make_file());
  } catch (const base::Error& error) {
    throw base::Error(error.what() + std::string("; lower --file-num, or give another --dir"));
  }
}

bool FileSet::bypass_page_cache() {
  return std::ranges::all_of(files_, [](const base::UniqueFd& file) {
    return ::fcntl(file.get(), F_SETFL, O_DIRECT) == 0;
  });
}

void FileSet::drop_from_page_cache() {
  for (const base::UniqueFd& file : files_) ::posix_fadvise(file.get(), 0, 0, POSIX_FADV_DONTNEED);
}

void FileSet::keep_first(size_t files) {
  while (files_.size() > files) files_.pop_back();
  shape_.files = files_.size();
}

uint64_t* FileSet::buffer(size_t thread, bool for_reading) const {
  const uint64_t blocks_before = thread == 0 ? 0 : shape_.most_blocks_at_once + thread - 1;
  const uint64_t half = for_reading ? shape_.buffer_bytes() / 2 : 0;
  return reinterpret_cast<uint64_t*>(buffers_.data() + half + blocks_before * shape_.block_bytes);
}

void FileSet::stamp(uint64_t* words, uint64_t block, uint8_t version) const {
  const size_t block_words = shape_.block_bytes / sizeof(uint64_t);
  for (size_t at = 0; at < block_words; at += kWordsPerSector) {
    words[at] = ~(block * block_words + at);
    words[at + 1] = version;
  }
}

void FileSet::transfer(uint64_t* words, uint64_t first, uint64_t count, bool writing) {
  const int file = descriptor(first / shape_.blocks_per_file);
  auto* data = reinterpret_cast<char*>(words);
  off_t offset = first % shape_.blocks_per_file * shape_.block_bytes;
  for (size_t left = count * shape_.block_bytes; left != 0;) {
    const ssize_t moved =
        writing ? ::pwrite(file, data, left, offset) : ::pread(file, data, left, offset);
    if (moved < 0 && errno == EINTR) continue;
    if (moved <= 0) {
      const int code = moved == 0 ? EIO : errno;
      std::string text =
          base::errno_error(
              (writing ? "cannot write in " : "cannot read in ") + directory_.parent(), code)
              .what();
      text += code == EINVAL ? "; try --file-extra-flags none"
                             : "; give another --dir, or a smaller --file-total-size";
      throw base::Error(text);
    }
    data += moved;
    offset += moved;
    left -= moved;
  }
}

void FileSet::write(size_t thread, uint64_t first, uint64_t count) {
  uint64_t* words = buffer(thread, false);
  for (uint64_t block = 0; block < count; ++block) {
    stamp(words + block * shape_.block_bytes / sizeof(uint64_t), first + block, version_);
    versions_[first + block] = version_;
  }
  transfer(words, first, count, true);
}

void FileSet::read(size_t thread, uint64_t first, uint64_t count) {
  uint64_t* words = buffer(thread, true);
  transfer(words, first, count, false);
  const size_t block_words = shape_.block_bytes / sizeof(uint64_t);
  for (uint64_t block = first; block < first + count; ++block, words += block_words) {
    bool wrong = false;
    for (size_t at = 0; at < block_words; at += kWordsPerSector) {
      wrong |= words[at] != ~(block * block_words + at);
    }
    if (wrong) ++wrong_blocks_;
  }
}

void FileSet::sync(size_t file) {
  if (::fsync(descriptor(file)) != 0) {
    const int code = errno;
    throw base::errno_error("cannot sync a file in " + directory_.parent(), code);
  }
}

void FileSet::verify(uint64_t block) {
  if (versions_[block] == 0) return;
  uint64_t* expected = buffer(0, false);
  uint64_t* found = buffer(0, true);
  transfer(found, block, 1, false);
  stamp(expected, block, versions_[block]);
  if (!std::equal(found, found + shape_.block_bytes / sizeof(uint64_t), expected)) ++wrong_blocks_;
}

}  // namespace flame::agent::probes
