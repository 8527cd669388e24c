#pragma once

#include <cstdint>
#include <memory>
#include <string>
#include <string_view>

#include "common/base/unique_fd.h"
#include "common/wire/packet.h"

namespace flame::wire {

// "flame-20261225-114400" + extension, and the name of no existing file. The caller knows the time
// zone, since the C library's code for that would add 100 kB to the agent.
std::string dated_file_name(std::string_view extension, int64_t seconds_east_of_utc = 0);

// "runs/." for "runs/a.flame", and "." for "a.flame".
std::string directory_of(const std::string& path);

// True if `path` leads to this process's standard output, as /dev/stdout does.
bool is_standard_output(const std::string& path);

// True for a pipe, a device or a redirected /dev/stdout, which must not be replaced by a file.
bool is_written_in_place(const std::string& path);

// True while a RecordingFile of any process has it open.
bool has_writer(const std::string& path);

// Returns an errno, or 0. Pipes and some file systems have nothing to sync.
int sync_data(int fd);

// Throws Error now if `path` could not be created later, when that would lose samples.
void check_can_create(const std::string& path);

// Renames what is at `path` to the first free one of PATH.old, PATH.old-2..., and returns that.
std::string move_aside(const std::string& path);

// A recording being written: private, since stacks hold secrets. It is appended to as packets come
// and synced each second, so that a crash or a power cut loses only the last of them.
class RecordingFile {
 public:
  // An earlier file at `path` is renamed out of the way, unless `overwrite`. Throws Error, and
  // leaves that file as it was, if it is still being written or no new one can be made. Only with
  // `overwrite` on a full disk is it removed first.
  RecordingFile(std::string path, bool overwrite, uint32_t version = kFormatVersion);
  ~RecordingFile();

  // Throws Error on failure, as do all later calls. What was appended before stays readable.
  void append(std::string_view packet);
  // Waits until all is on the disk. Throws Error, since some file systems report errors only now.
  void sync();

  uint64_t bytes() const { return bytes_; }
  // Where the earlier file went; empty if there was none.
  const std::string& earlier_moved_to() const { return earlier_moved_to_; }

 private:
  class Syncer;

  void replace_earlier(bool overwrite, bool takes_room);
  void create();
  void write_all(std::string_view bytes);
  void throw_if_failed();

  std::string path_;
  uint32_t version_;
  std::string earlier_moved_to_;
  base::UniqueFd fd_;
  uint64_t bytes_ = 0;
  int failure_ = 0;  // An errno.
  std::unique_ptr<Syncer> syncer_;
};

}  // namespace flame::wire
