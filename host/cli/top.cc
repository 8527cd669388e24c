#include <cctype>
#include <condition_variable>
#include <future>
#include <iostream>
#include <optional>
#include <set>

#include "host/cli/analysis.h"
#include "host/cli/board_options.h"
#include "host/cli/commands.h"
#include "host/cli/console.h"
#include "host/cli/recording_flags.h"
#include "host/link/record_session.h"
#include "host/profiling/alloc/uprobe_placement.h"
#include "host/profiling/fetching/binary_fetcher.h"
#include "host/profiling/top/screen_loop.h"
#include "host/profiling/top/terminal.h"
#include "host/profiling/views/report.h"

namespace flame::host::cli {
namespace {

using namespace std::chrono_literals;
using std::chrono::milliseconds;

// The agent sends what it has at least once a second.
constexpr auto kScreenInterval = 1s;
constexpr auto kSnapshotInterval = 2s;
constexpr auto kScreenWindow = 10s;
constexpr auto kBusyRetry = 100ms;
constexpr size_t kSnapshotRows = 20;

std::optional<milliseconds> time_if_given(const std::string& text) {
  if (text.empty()) return std::nullopt;
  return milliseconds(options::parse_duration_ms(text));
}

// False if it was stopped.
bool sleep_for(milliseconds time, const std::stop_token& stop) {
  std::mutex mutex;
  std::unique_lock lock(mutex);
  return !std::condition_variable_any().wait_for(lock, stop, time,
                                                 [&] { return stop.stop_requested(); });
}

// The part that stays the same between snapshots, while figures and plurals change.
std::string gist(const model::Warning& warning) {
  std::string text = warning.text;
  std::erase_if(text, [](unsigned char byte) { return std::isalpha(byte) == 0 || byte == 's'; });
  return text;
}

// What top prints where it has no screen, and once the screen has closed.
class SnapshotPrinter {
 public:
  SnapshotPrinter(const Analysis& analysis, size_t max_rows, bool json)
      : analysis_(analysis), max_rows_(max_rows), json_(json) {}

  // Prints until `count` snapshots are done (0 for no limit) or `stop`. True if it reached `count`.
  bool print_each(milliseconds interval, size_t count, top::RecentSamples& samples,
                  const std::stop_token& stop) {
    for (auto wait = interval; sleep_for(wait, stop);) {
      const std::optional<model::Profile> profile = samples.latest();
      wait = profile ? interval : kBusyRetry;
      if (!profile) continue;
      print(*profile);
      if (printed_ == count) return true;
    }
    return false;
  }

  // The table is left out if it is empty and not the first.
  void print_last(const model::Profile& profile) {
    if (printed_ > 0 && analysis_.view(profile).size() == 0) return print_new_warnings(profile);
    print(profile);
  }

  // From any thread.
  void echo(std::string_view command_output) {
    const std::lock_guard lock(console_mutex_);
    echo_.write(command_output);
  }

 private:
  void print(const model::Profile& profile) {
    const model::Measure& measure = analysis_.view(profile);
    if (json_) {
      views::write_report_json(std::cout, profile, measure, {.one_line = true});
    } else {
      if (printed_ > 0) std::cout << '\n';
      views::write_report_table(std::cout, profile, measure, {.max_rows = max_rows_});
    }
    check_standard_output();
    ++printed_;
    print_new_warnings(profile);
  }

  void print_new_warnings(const model::Profile& profile) {
    const std::lock_guard lock(console_mutex_);
    for (const model::Warning& warning :
         analysis_.choose_warnings(profile, {&analysis_.view(profile)}).shown) {
      if (warned_.insert(gist(warning)).second) print_warning(warning.text);
    }
  }

  const Analysis& analysis_;
  size_t max_rows_;
  bool json_;
  size_t printed_ = 0;
  std::set<std::string> warned_;
  std::mutex console_mutex_;
  CommandEcho echo_;
};

// Runs the screen or the snapshots beside the recording, which it ends when they end.
class DisplayThread {
 public:
  // True if it ended of its own accord.
  using Display = std::function<bool(const std::stop_token&)>;

  ~DisplayThread() { stop_.request_stop(); }

  void start(link::AgentLink& link, Display display) {
    result_ = std::async(std::launch::async, [this, &link, run = std::move(display)] {
      std::packaged_task<bool(const std::stop_token&)> task(run);
      task(stop_.get_token());
      wire::Request request;
      request.mutable_stop();
      if (!stop_.stop_requested()) link.send_from_any_thread(request);
      return task.get_future().get();
    });
  }

  // Returns or throws as the display did.
  bool end() {
    stop_.request_stop();
    return result_.valid() && result_.get();
  }

 private:
  std::stop_source stop_;
  std::future<bool> result_;
};

class TopCommand : public Command {
 public:
  void declare(Arguments& arguments) override {
    arguments.positional("BOARD", board_, kBoardHelp);
    arguments.option("-I,--interval", "TIME", interval_,
                     "Time between updates (default: 1s, or 2s for snapshots)");
    arguments.option("--window", "TIME", window_,
                     "How long a sample counts (default: 10s, or in one snapshot)");
    board_options_.declare_resumable(
        arguments, [this](std::string_view text) { note_on_link(text); }, /*may_prompt=*/false);
    arguments.heading("Snapshots (printed if there is no terminal, or with --stdio, -n or --json)");
    arguments.flag("--stdio", stdio_, "Print snapshots even on a terminal");
    arguments.option("-n,--snapshots", "COUNT", count_, "Exit after this many snapshots");
    arguments.option("-E,--entries,--limit", "ROWS", max_rows_,
                     "Functions in each table (default: 20; 0 for all)");
    arguments.flag("--json", json_, "Print each snapshot as one line of JSON");
    analysis_.declare_warnings(arguments);
    declare_recording_flags(arguments, flags_);
    analysis_.declare_without_filters(arguments);
  }

  int run() override {
    if (flags_.off_cpu) {
      throw base::UsageError(
          "top does not list waits; connect --off-cpu --live shows them as they come");
    }
    if (!flags_.keep.empty() || !flags_.max_size.empty() || !flags_.triggers.empty()) {
      throw base::UsageError(
          "top saves nothing, so it takes no --keep, --max-size or --trigger; use connect");
    }
    wire::StartRecording start = options::parse_recording_flags(flags_);
    const std::optional<milliseconds> interval = time_if_given(interval_);
    const std::optional<milliseconds> window = time_if_given(window_);
    std::optional<link::AgentLink> link;
    fetching::BinaryFetcher fetcher(analysis_.search_paths());
    // Made first, so that a mistyped -s is refused before the board has done anything.
    flame_file::RecordingAnalyzer analyzer(
        board_, fetcher.search_paths(), std::bind_front(&fetching::BinaryFetcher::fetch, &fetcher));
    fetcher.attach(link.emplace(board_options_.open(board_)));
    if (start.has_alloc()) {
      alloc::place_alloc_uprobes(*link, fetcher.search_paths(), start);
      analysis_.prefer_view(model::MeasureKind::kAlloc);
    }

    has_screen_ = !stdio_ && !json_ && count_ == 0 && top::Terminal::prepare();
    top::RecentSamples samples(analyzer, fetcher.relay(),
                               window.value_or(has_screen_ ? kScreenWindow : 0s));
    watch(*link, start, fetcher, samples,
          interval.value_or(has_screen_ ? kScreenInterval : kSnapshotInterval));
    return 0;
  }

 private:
  // The screen shows it among the command's output.
  void note_on_link(std::string_view text) const {
    screen_output_ ? screen_output_->add(std::string(text) + "\n") : print_note(text);
  }

  void watch(link::AgentLink& link, const wire::StartRecording& start,
             fetching::BinaryFetcher& fetcher, top::RecentSamples& samples, milliseconds interval) {
    SnapshotPrinter printer(analysis_, max_rows_, json_);
    top::OutputTail output;
    const auto show = [&](const std::stop_token& stop) {
      if (!has_screen_) return printer.print_each(interval, count_, samples, stop);
      return top::run_screen(
          {samples, output, std::bind_front(&Analysis::view, &analysis_), interval}, stop);
    };
    DisplayThread display;
    if (has_screen_) screen_output_ = &output;
    const link::RecordingEnding ending = link::run_recording(
        link, start,
        fetcher.observe({.on_packet = std::bind_front(&top::RecentSamples::add, &samples),
                         .on_start = [&](const wire::Header&) { display.start(link, show); },
                         .on_progress = [](const wire::Progress&) {},
                         .on_command_output =
                             [&](std::string_view bytes) {
                               has_screen_ ? output.add(bytes) : printer.echo(bytes);
                             }}));
    // Until the terminal is given back, Ctrl-C must not end the program.
    link.catch_interrupts();
    const bool had_enough = display.end();
    link.release_interrupts();
    screen_output_ = nullptr;
    fetcher.end_recording();

    printer.echo(output.text());
    if (!had_enough) printer.print_last(samples.finish());
    if (ending.failure) throw base::Error(*ending.failure);
  }

  std::string board_;
  std::string interval_;
  std::string window_;
  bool stdio_ = false;
  bool json_ = false;
  size_t count_ = 0;
  size_t max_rows_ = kSnapshotRows;
  bool has_screen_ = false;
  top::OutputTail* screen_output_ = nullptr;
  BoardOptions board_options_;
  options::RecordingFlags flags_;
  Analysis analysis_;
};

}  // namespace

const CommandInfo kTopCommand = {make_command<TopCommand>, "top",
                                 "Watch a board's hottest functions, live",
                                 "  flamehost top board:7000 -s build/\n"
                                 "  flamehost top board --name gateway -F 499 --window 30s\n"
                                 "  flamehost top board -I 5s -n 12 --json > minute.jsonl"};

}  // namespace flame::host::cli
