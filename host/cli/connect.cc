#include <fmt/format.h>

#include <chrono>
#include <filesystem>
#include <iostream>
#include <optional>

#include "host/cli/analysis.h"
#include "host/cli/board_options.h"
#include "host/cli/commands.h"
#include "host/cli/console.h"
#include "host/cli/recording_flags.h"
#include "host/link/record_session.h"
#include "host/support/output_file.h"
#include "host/views/flame_html.h"
#include "host/views/report.h"
#include "proto/recording_file.h"

namespace flame {
namespace {

namespace fs = std::filesystem;
using Clock = std::chrono::steady_clock;

constexpr size_t kHottestFunctions = 15;

std::string size_text(uint64_t bytes) {
  const auto count = static_cast<double>(bytes);
  return count < 1e6 ? fmt::format("{:.0f} kB", count / 1e3)
                     : fmt::format("{:.1f} MB", count / 1e6);
}

std::string start_text(const wire::Header& header, const std::string& board) {
  std::vector<std::string> events;
  for (const wire::Event& event : header.events()) {
    events.push_back(event.period() == 0
                         ? fmt::format("{} at {} Hz", event.name(), event.frequency_hz())
                         : fmt::format("{} every {}", event.name(), event.period()));
  }
  return fmt::format("Recording {} on {} with {}; Ctrl-C ends it", header.target(), board,
                     fmt::join(events, ", "));
}

class ConnectCommand : public Command {
 public:
  Help help() const override {
    return {"connect", "Record a board, and draw its flame graph",
            "  flamehost connect board:7000 --name gateway -d 10s -s build/\n"
            "  flamehost connect board -a -F 499 -o system.flame\n"
            "  flamehost connect local -s build/ -- ./gateway --verbose"};
  }

  void declare(Arguments& arguments) override {
    arguments.positional("BOARD", board_, kBoardHelp);
    arguments.option("-o,--output", "FILE.flame", output_,
                     "The recording, with FILE.html beside it (default: a dated name)");
    arguments.flag("--force", overwrite_, "Overwrite FILE.flame instead of keeping it as .old");
    arguments.flag("--json", json_, "Print the functions as JSON");
    board_options_.declare(arguments);
    declare_recording_flags(arguments, flags_);
    analysis_.declare(arguments);
  }

  int run() override {
    const wire::StartRecording start = parse_recording_flags(flags_);
    choose_output();
    std::optional<AgentLink> link;
    // Made first, so that a mistyped -s is refused before the board has done anything.
    RecordingAnalyzer analyzer(output_, analysis_.search_paths(),
                               [&](uint32_t binary_id, std::ostream& out) {
                                 print_status("Fetching a binary from the board");
                                 link->fetch_binary(binary_id, out);
                               });
    link.emplace(board_options_.open(board_));
    const std::optional<std::string> failure = record(*link, start);
    // Only now, so that fetching binaries does not load the board while it is being measured.
    present(analyze_recording(output_, analyzer));
    if (failure) throw Error(*failure + "; what was recorded until then is kept");
    return 0;
  }

 private:
  void choose_output() {
    if (output_.empty()) output_ = dated_file_name(".flame");
    const std::string extension = lower_case_extension(output_);
    std::error_code ignored;
    if (output_ == "-" || extension == ".html" || extension == ".svg" ||
        fs::is_other(output_, ignored)) {
      throw UsageError("-o names the recording's file, as in -o run.flame, not " + output_ +
                       "; run.html is written beside it, and flamehost flame draws an SVG");
    }
    check_can_create(output_);
  }

  std::optional<std::string> record(AgentLink& link, const wire::StartRecording& start) {
    std::optional<RecordingFile> file;  // Not made for a recording that is refused.
    CommandEcho echo;
    Clock::time_point started_at = Clock::now();
    const auto append = [&](std::string_view frame) {
      if (!file && !file.emplace(output_, overwrite_).earlier_moved_to().empty()) {
        print_note("The earlier " + output_ + " is now " + file->earlier_moved_to());
      }
      file->append(frame);
    };
    const auto announce = [&](const wire::Header& header) {
      started_at = Clock::now();
      print_note(start_text(header, link.board()));
    };
    const auto show_progress = [&](const wire::Progress& progress) {
      const std::chrono::duration<double> elapsed = Clock::now() - started_at;
      if (elapsed.count() < 0.5) return;
      print_status(fmt::format("{:.0f} s: {} samples, {} lost, {}", elapsed.count(),
                               progress.samples(), progress.lost(),
                               size_text(file ? file->bytes() : 0)));
    };
    auto failure = run_recording(
        link, start,
        {append, announce, show_progress, std::bind_front(&CommandEcho::write, &echo)});
    print_note(fmt::format("Recording: {} ({})", output_, size_text(file ? file->bytes() : 0)));
    return failure;
  }

  void present(const Profile& profile) const {
    const Measure& measure = analysis_.view(profile);
    const std::string page =
        (output_.ends_with(".flame") ? output_.substr(0, output_.rfind('.')) : output_) + ".html";
    write_file(page, [&](std::ostream& out) { write_flame_html(out, profile, measure, ""); });
    print_note("Flame graph: " + page);
    if (json_) {
      write_report_json(std::cout, profile, measure);
    } else {
      write_report_table(std::cout, profile, measure, {.max_rows = kHottestFunctions});
    }
    std::cout.flush();
    print_warnings(profile);
  }

  std::string board_;
  std::string output_;
  bool overwrite_ = false;
  bool json_ = false;
  BoardOptions board_options_;
  RecordingFlags flags_;
  Analysis analysis_;
};

}  // namespace

std::unique_ptr<Command> make_connect_command() {
  return std::make_unique<ConnectCommand>();
}

}  // namespace flame
