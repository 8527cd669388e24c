#include <fcntl.h>
#include <unistd.h>

#include <algorithm>

#include "agent/os/scratch_dir.h"
#include "agent/stress/loads.h"

namespace flame::agent::stress {
namespace {

class IoLoad : public Load {
 public:
  explicit IoLoad(LoadPlan& plan) : directory_(plan.request.directory()) {
    const bool is_ram = directory_.is_ram();
    const uint64_t spare =
        std::min(directory_.spare_bytes(), is_ram ? plan.spare_memory_bytes : UINT64_MAX);
    const uint64_t asked = plan.request.file_bytes();
    const uint64_t bytes =
        std::max(asked != 0 ? asked : std::min(spare / 2, kDefaultFileBytes), kChunkBytes);
    if (bytes > spare) {
      throw base::Error(directory_.parent() + " can spare " + mebibytes_text(spare) +
                        "; lower --file-size, or name another directory with --dir");
    }
    uint64_t limit = plan.request.write_limit_bytes();
    if (limit == 0) limit = is_ram ? UINT64_MAX : kDefaultWriteLimitBytes;
    most_writes_ = std::max<uint64_t>(limit / kChunkBytes, 1);
    chunks_ = std::min(bytes / kChunkBytes, most_writes_);
    file_ = directory_.make_file();
    std::string text =
        "a file of " + mebibytes_text(chunks_ * kChunkBytes) + " under " + directory_.parent();
    if (limit != UINT64_MAX) text += ", writing at most " + written_text();
    describe(wire::StressLoad::UNIT_BYTES, 1, text);
    if (!is_ram) return;
    plan.spare_memory_bytes -= bytes;
    plan.pool.note(directory_.parent() + " is in RAM, so no storage is loaded; see --dir");
  }

  void start(const LoadPlan& plan) override {
    plan.pool.start("io", plan.cpus, [this, &pool = plan.pool] { work(pool); });
  }

 private:
  static constexpr uint64_t kChunkBytes = 256 << 10;
  static constexpr uint64_t kDefaultFileBytes = 64 * kMebibyte;
  static constexpr uint64_t kDefaultWriteLimitBytes = 256 * kMebibyte;

  std::string written_text() const { return mebibytes_text(most_writes_ * kChunkBytes); }
  off_t offset_of(uint64_t write) const { return write % chunks_ * kChunkBytes; }

  void work(WorkerPool& pool) {
    ::posix_fadvise(file_.get(), 0, 0, POSIX_FADV_RANDOM);  // No reading ahead into the cache.
    for (uint64_t write = 0; write < most_writes_; ++write) {
      if (pool.is_ending()) return;
      store(write);
      check(write);
    }
    pool.note("the io load has written its " + written_text() + ", and now only reads");
    for (uint64_t read = 0; !pool.is_ending(); ++read) check(most_writes_ - 1 - read % chunks_);
  }

  void store(uint64_t write) {
    write_pattern(words_, write);
    errno = ENOSPC;  // What a short write means.
    if (::pwrite(file_.get(), words_.data(), kChunkBytes, offset_of(write)) != kChunkBytes ||
        ::fdatasync(file_.get()) != 0) {
      throw base::errno_error("cannot write under " + directory_.parent());
    }
  }

  void check(uint64_t write) {
    const off_t offset = offset_of(write);
    ::posix_fadvise(file_.get(), offset, kChunkBytes, POSIX_FADV_DONTNEED);
    errno = EIO;
    if (::pread(file_.get(), words_.data(), kChunkBytes, offset) != kChunkBytes) {
      throw base::errno_error("cannot read under " + directory_.parent());
    }
    if (const auto wrong = check_pattern(words_, write)) {
      throw WrongResult("in the file under " + directory_.parent() + ", offset " +
                        wrong_word_text(offset, *wrong));
    }
    work_done += kChunkBytes;
  }

  os::ScratchDir directory_;
  base::UniqueFd file_;
  uint64_t chunks_ = 0;
  uint64_t most_writes_ = 0;
  std::array<uint64_t, kChunkBytes / sizeof(uint64_t)> words_{};
};

}  // namespace

std::unique_ptr<Load> make_io_load(LoadPlan& plan) {
  return std::make_unique<IoLoad>(plan);
}

}  // namespace flame::agent::stress
