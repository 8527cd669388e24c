#include <algorithm>
#include <optional>
#include <span>

#include "agent/cli/commands.h"
#include "agent/cli/piece_sink.h"
#include "agent/os/system.h"
#include "agent/record/flight/flight_recorder.h"
#include "agent/record/recorder.h"
#include "common/base/error.h"
#include "common/options/recording_options.h"
#include "common/wire/recording_file.h"
#include "common/wire/room_guard.h"

namespace flame::agent::cli {
namespace {

struct RecordFlags {
  options::RecordingFlags recording;
  std::string output;
  bool force = false;
  bool embed_binaries = false;
  bool continues = false;
};

void store(bool& field, const char* /*value*/) {
  field = true;
}
void store(std::string& field, const char* value) {
  field = value;
}
void store(std::vector<std::string>& field, const char* value) {
  field.emplace_back(value);
}

RecordFlags parse_record_flags(int argc, char** argv) {
  constexpr int kEmbedBinaries = kFirstLongFlag;
  constexpr int kContinue = kFirstLongFlag + 1;
  std::string letters = "o:fg";
  std::vector<option> names = {{"output", required_argument, nullptr, 'o'},
                               {"force", no_argument, nullptr, 'f'},
                               {"embed-binaries", no_argument, nullptr, kEmbedBinaries},
                               {"continue", no_argument, nullptr, kContinue}};
  using Table = std::span<const options::RecordingFlag>;
  std::map<int, const options::RecordingFlag*> shared;
  for (const auto table : {Table(options::kTargetFlags), Table(options::kSamplingFlags)}) {
    for (const options::RecordingFlag& flag : table) {
      const int key = flag.letter != 0 ? flag.letter : kFirstLongFlag + std::ssize(names);
      if (flag.letter != 0) letters.append(1, flag.letter).append(flag.value_name ? ":" : "");
      names.push_back({flag.name, flag.value_name ? required_argument : no_argument, nullptr, key});
      shared[key] = &flag;
    }
  }
  RecordFlags flags;
  flags.recording.command =
      parse_flags(argc, argv, letters, names, [&](int key, const char* value) {
        if (key == 'o') flags.output = value;
        if (key == 'f') flags.force = true;
        if (key == kEmbedBinaries) flags.embed_binaries = true;
        if (key == kContinue) flags.continues = true;
        if (!shared.contains(key)) return;
        std::visit([&](auto field) { store(flags.recording.*field, value); }, shared[key]->field);
      });
  if (flags.output == "-")
    throw base::UsageError("-o takes a file; for a pipe, use -o /dev/stdout");
  return flags;
}

// Creates the file with the first packet, so that a refused start leaves existing files untouched.
class FileSink : public output::RecordingSink {
 public:
  FileSink(std::string path, bool force) : path_(std::move(path)), force_(force) {
    wire::check_can_create(path_);
  }

  void on_starting() override { room_.emplace(path_, force_); }

  // After one failure the rest is dropped, so that the recorder can still end its command.
  void write_data_packet(std::string packet) override {
    if (has_failed_) return;
    if (!file_) create();
    room_->on_written(packet.size());
    burst_bytes_ += packet.size();
    try {
      file_->append(packet);
    } catch (const base::Error& error) {
      has_failed_ = true;
      throw base::Error(error.what() + std::string("; what was recorded until then is kept"));
    }
  }
  std::optional<output::Notice> reason_to_stop() override {
    largest_burst_bytes_ = std::max(largest_burst_bytes_, std::exchange(burst_bytes_, 0));
    const std::optional<std::string> reason = room_->reason_to_stop(bytes_to_come());
    if (!reason) return std::nullopt;
    return output::Notice{wire::kNoRoomNotice, *reason};
  }
  bool has_room_for_binary(uint64_t bytes) override {
    return room_->has_room_for(bytes + bytes_to_come());
  }
  void on_progress(uint64_t samples, uint64_t lost) override {
    samples_ = samples;
    lost_ = lost;
  }
  void on_notice(const output::Notice& notice) override { os::log_line(notice.text); }

  bool has_failed() const { return has_failed_; }

  void finish() {
    if (file_) file_->sync();
    os::log_line("wrote " + std::to_string(samples_) + " samples to " + path_ + " (" +
                 std::to_string(file_ ? file_->bytes() : 0) +
                 " bytes); on the host, run: flamehost flame " + std::string(os::base_name(path_)) +
                 " -s BUILD_DIR -o flame.html");
    if (lost_ != 0)
      os::log_line(std::to_string(lost_) + " records were lost; lower -F, or raise -c or -m");
  }

 private:
  // The rings are read once before the next check, and once more when the recording ends.
  uint64_t bytes_to_come() const { return 2 * largest_burst_bytes_; }

  void create() {
    if (!file_.emplace(path_, force_, wire::kRecordingFormatVersion).earlier_moved_to().empty()) {
      os::log_line("the earlier " + path_ + " is now " + file_->earlier_moved_to());
    }
    os::log_line("recording to " + path_ + "; Ctrl-C ends it");
  }

  std::string path_;
  bool force_;
  bool has_failed_ = false;
  std::optional<wire::RecordingFile> file_;
  std::optional<wire::RoomGuard> room_;
  uint64_t burst_bytes_ = 0;  // Written since the last check.
  uint64_t largest_burst_bytes_ = 0;
  uint64_t samples_ = 0;
  uint64_t lost_ = 0;
};

const os::StopSignal& stop_on_termination() {
  static const os::StopSignal stop;
  on_termination([](int) { stop.raise(); });
  return stop;
}

wire::End record_to(output::RecordingSink& sink, const wire::StartRecording& request,
                    const RecordFlags& flags) {
  symbols::BinaryCatalog catalog;
  const auto stdio = wire::is_standard_output(flags.output)
                         ? target::Command::Stdio::kOutputToStandardError
                         : target::Command::Stdio::kInherited;
  wire::End end =
      record::record(request, {stdio, flags.embed_binaries}, catalog, stop_on_termination(), sink);
  if (end.exit_code() != 0) {
    os::log_line("the command exited with status " + std::to_string(end.exit_code()));
  }
  if (end.signal() != 0 && end.reason() == wire::End::REASON_TARGET_EXITED) {
    os::log_line("the command was ended by signal " + std::to_string(end.signal()));
  }
  return end;
}

int record_pieces(wire::StartRecording request, const RecordFlags& flags, std::string path) {
  if (flags.embed_binaries) {
    throw base::UsageError(
        "--embed-binaries would put the same binaries in every file of --keep or --max-size; leave "
        "it out, and give flamehost the binaries with -s or --sysroot");
  }
  if (flags.continues && flags.output.empty()) {
    throw base::UsageError("--continue needs the same name in every run; give one with -o");
  }
  PieceSink sink({std::move(path), request.max_bytes(), flags.continues}, request.keep_ms() != 0);
  request.set_max_bytes(sink.max_bytes());
  const wire::End end = record_to(sink, request, flags);
  return sink.finish() && end.reason() != wire::End::REASON_FAILED ? 0 : 1;
}

}  // namespace

int record_command(int argc, char** argv) {
  const RecordFlags flags = parse_record_flags(argc, argv);
  const wire::StartRecording request = options::parse_recording_flags(flags.recording);
  const std::string path = flags.output.empty() ? wire::dated_file_name(".flame") : flags.output;
  if (flight::FlightRecorder::is_wanted(request)) return record_pieces(request, flags, path);
  if (flags.continues) {
    throw base::UsageError("--continue is about numbered files; give --keep or --max-size too");
  }
  FileSink sink(path, flags.force);
  const wire::End end = record_to(sink, request, flags);
  if (sink.has_failed()) return 1;
  sink.finish();
  return end.reason() == wire::End::REASON_FAILED ? 1 : 0;
}

}  // namespace flame::agent::cli
