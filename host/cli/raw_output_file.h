#pragma once

#include <memory>
#include <optional>
#include <string>
#include <vector>

#include "common/wire/recording_file.h"
#include "common/wire/room_guard.h"
#include "host/cli/command_line.h"

namespace flame::host::cli {

// The file in which a command saves a board's raw data, and the HTML page beside it.
class RawOutputFile {
 public:
  explicit RawOutputFile(std::string extension) : extension_(std::move(extension)) {}

  void declare(Arguments& arguments, const std::string& what);
  // Chooses the name, and throws Error now if the file could not be written later.
  void check();
  // Likewise for the page.
  void check_page() const;

  // The first packet creates the file, so a refused request leaves existing files untouched.
  // Before the disk is full, it gives a recording its end and throws Error.
  void append(std::string_view packet);
  // After the recording has ended. Throws Error if that would leave no room for the page.
  void append_analysis(std::string_view packets);
  // Atomically replaces all that was appended with `packets`, so that a crash loses neither.
  void replace(std::string_view packets);
  // Waits until all is on the disk. Throws Error.
  void sync();

  const std::string& path() const { return path_; }
  // Leads to what was appended, even if the file has been renamed since.
  std::string path_for_reading() const;
  std::string page_path() const;
  uint64_t bytes() const { return file_ ? file_->bytes() : 0; }

 private:
  uint32_t format_version() const;
  void end_if_short_of_room(uint64_t packet_bytes);

  std::string extension_;
  std::string path_;
  bool overwrite_ = false;
  std::unique_ptr<wire::RecordingFile> file_;
  base::UniqueFd reader_;
  std::optional<wire::RoomGuard> room_;  // Only for a recording, since results are small.
};

// Ignores SIGPIPE, so that a reader that exits early, such as head, does not end a long run.
void ignore_sigpipe();

// Renames an earlier file at `path`, if there is one, and says so.
void keep_earlier(const std::string& path);

// Whether `output` is the same file as one of `inputs`, in which "-" is standard input.
bool is_among(const std::string& output, const std::vector<std::string>& inputs);

// Throws UsageError if writing `output` would destroy one of `inputs`, a recording or results.
void check_is_not_data(const std::string& output, const std::vector<std::string>& inputs);

}  // namespace flame::host::cli
