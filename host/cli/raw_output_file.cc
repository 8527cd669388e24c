#include "host/cli/raw_output_file.h"

#include <fcntl.h>
#include <fmt/chrono.h>
#include <fmt/format.h>
#include <unistd.h>

#include <algorithm>
#include <csignal>
#include <filesystem>

#include "common/base/error.h"
#include "common/wire/packet.h"
#include "host/cli/console.h"
#include "host/support/output_file.h"
#include "proto/recording.pb.h"

namespace flame::host::cli {

namespace fs = std::filesystem;

namespace {

// A page with few samples is mostly the viewer.
constexpr uint64_t kPageBytes = 384 << 10;

// For the page, and the analysis that is added to the recording.
uint64_t bytes_to_follow(uint64_t recording_bytes) {
  return kPageBytes + std::min<uint64_t>(recording_bytes / 2, 256 << 20);
}

}  // namespace

void RawOutputFile::declare(Arguments& arguments, const std::string& what) {
  arguments.option("-o,--output", "FILE" + extension_, path_,
                   what + ", with FILE.html beside it (default: a dated name)");
  arguments.flag("--force", overwrite_,
                 "Overwrite that file and its page instead of keeping them as .old");
}

void RawOutputFile::check() {
  if (path_.empty())
    path_ = wire::dated_file_name(extension_, fmt::localtime(std::time(nullptr)).tm_gmtoff);
  const std::string extension = support::lower_case_extension(path_);
  const bool names_a_view =
      extension == ".html" || extension == ".svg" || extension == ".md" || extension == ".csv";
  std::error_code ignored;
  if (names_a_view || path_ == "-" || fs::is_other(path_, ignored) ||
      wire::is_standard_output(path_)) {
    throw base::UsageError(
        fmt::format("-o names the file for the board's raw data, as in -o run{}, not {}; run.html "
                    "is written beside it, and flamehost {} writes other formats from it",
                    extension_, path_, extension_ == ".bench" ? "compare" : "flame"));
  }
  wire::check_can_create(path_);
  if (extension_ == ".flame") room_.emplace(path_, overwrite_, bytes_to_follow(0));
  ignore_sigpipe();
}

void RawOutputFile::check_page() const {
  if (std::error_code ignored; fs::is_directory(page_path(), ignored)) {
    throw base::Error("cannot write the page " + page_path() +
                      ": it is a directory; give -o another name");
  }
  // Without --force, an earlier file is moved aside.
  if (overwrite_) check_is_not_data(page_path(), {});
}

uint32_t RawOutputFile::format_version() const {
  return extension_ == ".flame" ? wire::kRecordingFormatVersion : wire::kFormatVersion;
}

void RawOutputFile::append(std::string_view packet) {
  if (!file_) {
    file_ = std::make_unique<wire::RecordingFile>(path_, overwrite_, format_version());
    reader_.reset(open(path_.c_str(), O_RDONLY | O_CLOEXEC));
    if (!file_->earlier_moved_to().empty()) {
      print_note("The earlier " + path_ + " is now " + file_->earlier_moved_to());
    }
    if (!overwrite_) keep_earlier(page_path());
  } else if (room_) {
    end_if_short_of_room(packet.size());
  }
  file_->append(packet);
  if (room_) room_->on_written(packet.size());
}

void RawOutputFile::append_analysis(std::string_view packets) {
  if (!file_) return;
  if (room_ && !room_->has_room_for(packets.size() + kPageBytes / 2)) {
    throw base::Error("the file system of " + path_ + " is nearly full");
  }
  file_->append(packets);
}

void RawOutputFile::end_if_short_of_room(uint64_t packet_bytes) {
  const std::optional<std::string> reason =
      room_->reason_to_stop(packet_bytes + bytes_to_follow(bytes()));
  if (!reason) return;
  wire::Batch batch;
  wire::Notice& notice = *batch.add_records()->mutable_notice();
  notice.set_code(wire::kNoRoomNotice);
  notice.set_text(*reason);
  batch.add_records()->mutable_end()->set_reason(wire::End::REASON_FAILED);
  file_->append(wire::DataPacketEncoder().encode(batch.SerializeAsString()));
  throw base::Error(*reason);
}

void RawOutputFile::replace(std::string_view packets) {
  if (!file_) return append(packets);
  const std::string draft_path = fmt::format("{}.{}.part", path_, getpid());
  try {
    auto draft = std::make_unique<wire::RecordingFile>(draft_path, true, format_version());
    draft->append(packets);
    draft->sync();
    if (std::rename(draft_path.c_str(), path_.c_str()) != 0) {
      throw base::errno_error("cannot replace " + path_);
    }
    file_ = std::move(draft);
  } catch (const base::Error&) {
    unlink(draft_path.c_str());
    throw;
  }
}

void RawOutputFile::sync() {
  if (file_) file_->sync();
}

std::string RawOutputFile::path_for_reading() const {
  return reader_ ? fmt::format("/proc/self/fd/{}", reader_.get()) : path_;
}

std::string RawOutputFile::page_path() const {
  const size_t cut = path_.ends_with(extension_) ? extension_.size() : 0;
  return path_.substr(0, path_.size() - cut) + ".html";
}

void ignore_sigpipe() {
  std::signal(SIGPIPE, [](int) {});  // Unlike SIG_IGN, a handler is not passed on to ssh.
}

void keep_earlier(const std::string& path) {
  // A symbolic link is written through, as into a web server's directory.
  if (std::error_code ignored; !fs::is_regular_file(fs::symlink_status(path, ignored))) return;
  print_note("The earlier " + path + " is now " + wire::move_aside(path));
}

bool is_among(const std::string& output, const std::vector<std::string>& inputs) {
  return std::ranges::any_of(inputs, [&](const std::string& input) {
    std::error_code ignored;
    return fs::equivalent(input == "-" ? "/dev/stdin" : input, output, ignored);
  });
}

void check_is_not_data(const std::string& output, const std::vector<std::string>& inputs) {
  std::error_code ignored;
  if (!fs::is_regular_file(output, ignored)) return;
  if (support::holds_measurements(output) || is_among(output, inputs)) {
    throw base::UsageError(output +
                           " holds measurements, which this would overwrite; give -o another name");
  }
}

}  // namespace flame::host::cli
