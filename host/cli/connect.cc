#include <fmt/format.h>
#include <unistd.h>

#include <chrono>
#include <iostream>
#include <optional>

#include "host/cli/analysis.h"
#include "host/cli/board_options.h"
#include "host/cli/commands.h"
#include "host/cli/console.h"
#include "host/cli/piece_saver.h"
#include "host/cli/raw_output_file.h"
#include "host/cli/recording_flags.h"
#include "host/cli/source_options.h"
#include "host/link/record_session.h"
#include "host/link/trigger_relay.h"
#include "host/profiling/alloc/uprobe_placement.h"
#include "host/profiling/fetching/binary_fetcher.h"
#include "host/profiling/import/flame/analysis_keeper.h"
#include "host/profiling/latency_report/writers.h"
#include "host/profiling/live/live_page.h"
#include "host/profiling/spans/span_uprobes.h"
#include "host/profiling/views/report.h"
#include "host/support/units.h"

namespace flame::host::cli {
namespace {

using Clock = std::chrono::steady_clock;

constexpr size_t kHottestFunctions = 15;

std::string start_text(const wire::Header& header, const std::string& board) {
  std::vector<std::string> events;
  for (const wire::Event& event : header.events()) {
    if (event.role() != wire::Event::ROLE_SAMPLED) {
      events.push_back(event.name());
      continue;
    }
    events.push_back(event.period() == 0
                         ? fmt::format("{} at {} Hz", event.name(), event.frequency_hz())
                         : fmt::format("{} every {}", event.name(), event.period()));
  }
  return fmt::format("Recording {} on {} with {}; Ctrl-C ends it", header.target(), board,
                     fmt::join(events, ", "));
}

std::string pieces_text(const wire::StartRecording& start, const pieces::PieceStore& store) {
  const std::string place = fmt::format("{}, in at most {}", store.pattern(),
                                        support::size_text(static_cast<double>(store.max_bytes())));
  if (start.keep_ms() == 0) return "The newest pieces stay in " + place;
  return fmt::format("A trigger, or `kill -USR2 {}`, saves the last {} to {}", getpid(),
                     support::duration_text(start.keep_ms() * base::kNsPerMs), place);
}

class ConnectCommand : public Command {
 public:
  void declare(Arguments& arguments) override {
    arguments.positional("BOARD", board_, kBoardHelp);
    output_.declare(arguments, "The recording");
    arguments.flag("--json", json_, "Print the functions as JSON");
    analysis_.declare_warnings(arguments);
    arguments.flag("--own", report_.own, kOwnHelp);
    arguments.flag("--children", report_.by_total, kChildrenHelp);
    arguments.flag("--live", live_, "Serve the flame graph on loopback while recording");
    board_options_.declare_resumable(arguments, print_note, /*may_prompt=*/true);
    declare_recording_flags(arguments, flags_);
    arguments.option("--span", "FUNCTION", functions_,
                     "Time each call of this function as a span; repeatable. Spans from "
                     "flame_span.h need no flag");
    analysis_.declare_without_filters(arguments);
    source_.declare(arguments);
  }

  int run() override {
    wire::StartRecording start = options::parse_recording_flags(flags_);
    link::catch_sigusr2();
    const bool is_in_pieces = start.keep_ms() != 0 || start.max_bytes() != 0;
    if (is_in_pieces && live_) {
      throw base::UsageError(
          "--live shows one whole recording, but --keep and --max-size write pieces; leave out one "
          "or the other");
    }
    analysis_.check_view(start);
    output_.check();
    if (!is_in_pieces) output_.check_page();
    std::optional<pieces::PieceStore> store;
    if (is_in_pieces) {
      store.emplace(pieces::PieceStore::Setup{output_.path(), start.max_bytes()});
      start.set_max_bytes(store->max_bytes());
    }
    source_.check();
    std::optional<link::AgentLink> link;
    fetching::BinaryFetcher fetcher(analysis_.search_paths());
    // Made first, so that a mistyped -s is refused before the board has done anything.
    flame_file::RecordingAnalyzer analyzer(output_.path(), fetcher.search_paths(),
                                           [&](uint32_t binary_id, std::ostream& out) {
                                             if (!live_)
                                               print_status("Fetching a binary from the board");
                                             fetcher.fetch(binary_id, out);
                                           });
    analyzer.keep_with(appendix_);
    fetcher.attach(link.emplace(board_options_.open(board_)));
    if (start.has_alloc()) {
      alloc::place_alloc_uprobes(*link, fetcher.search_paths(), start);
      analysis_.prefer_view(model::MeasureKind::kLeaks);
    }
    if (!functions_.empty()) {
      spans::place_span_uprobes(*link, fetcher.search_paths(), functions_, start);
    }
    const link::RecordingEnding ending = store ? record_pieces(*link, start, *store, fetcher)
                                         : live_
                                             ? record_live(*link, start, analyzer, fetcher)
                                             : record_then_present(*link, start, analyzer, fetcher);
    if (const auto warning = fetcher.cache_warning()) print_warning(*warning);
    if (ending.failure)
      throw base::Error(*ending.failure + "; what was recorded until then is kept");
    return 0;
  }

 private:
  link::RecordingEnding record_then_present(link::AgentLink& link,
                                            const wire::StartRecording& start,
                                            flame_file::RecordingAnalyzer& analyzer,
                                            fetching::BinaryFetcher& fetcher) {
    auto ending = record(link, start, fetcher,
                         {.on_packet = std::bind_front(&RawOutputFile::append, &output_)});
    finish(ending.failure,
           [&] { present(analyze_recording(output_.path_for_reading(), analyzer)); });
    return ending;
  }

  link::RecordingEnding record_live(link::AgentLink& link, const wire::StartRecording& start,
                                    flame_file::RecordingAnalyzer& analyzer,
                                    fetching::BinaryFetcher& fetcher) {
    live::LiveAnalysis analysis(output_.path(), analyzer, fetcher.relay(), source_.live_source());
    live::LivePage page(analysis, std::bind_front(&Analysis::view, &analysis_), link.board(),
                        output_.path());
    print_note("Live: " + page.url());
    const auto keep = [&](std::string_view packet) {
      output_.append(packet);
      analysis.on_growth();
    };
    try {
      auto ending =
          record(link, start, fetcher,
                 {.on_packet = keep,
                  .on_link_state = std::bind_front(&live::LivePage::on_link_state, &page)},
                 std::bind_front(&live::LiveAnalysis::on_progress, &analysis));
      page.on_ending(ending);
      finish(ending.failure, [&] {
        present(*analysis.finish());
        page.on_saved(output_.page_path());
      });
      link.close();
      page.end();
      return ending;
    } catch (const std::exception& error) {
      page.fail(error.what());
      throw;
    }
  }

  link::RecordingEnding record_pieces(link::AgentLink& link, const wire::StartRecording& start,
                                      pieces::PieceStore& store, fetching::BinaryFetcher& fetcher) {
    PieceSaver saver({store, fetcher, analysis_, source_, json_});
    CommandEcho echo;
    std::optional<link::TriggerRelay> relay;
    Clock::time_point started_at = Clock::now();
    link::RecordingObserver observer{
        .on_packet = std::bind_front(&PieceSaver::on_packet, &saver),
        .on_command_output = std::bind_front(&CommandEcho::write, &echo),
        .on_binary_chunk = std::bind_front(&link::FetchRelay::deliver, &fetcher.relay()),
        .on_piece_mark = std::bind_front(&PieceSaver::on_mark, &saver),
        .on_notice = std::bind_front(&PieceSaver::on_notice, &saver)};
    observer.on_start = [&](const wire::Header& header) {
      analysis_.check_view(header);
      started_at = Clock::now();
      relay.emplace(link);
      print_note(start_text(header, link.board()));
      print_note(pieces_text(start, store));
    };
    observer.on_progress = [&](const wire::Progress& progress) {
      const std::chrono::duration<double> elapsed = Clock::now() - started_at;
      if (elapsed.count() < 0.5) return;
      print_status(fmt::format("{}: {} samples, {} lost, {} saved",
                               support::span_text(elapsed.count()), progress.samples(),
                               progress.lost(), saver.saved()));
    };
    link::RecordingEnding ending = link::run_recording(link, start, observer);
    relay.reset();
    saver.finish();
    if (saver.failed() > 0 && !ending.failure) {
      ending.failure = fmt::format("{} of the pieces could not be saved", saver.failed());
    }
    if (saver.saved() + saver.failed() == 0) print_note("No trigger fired, so nothing was saved");
    return ending;
  }

  // A disk that is too full for the page must not hide what ended the recording.
  void finish(const std::optional<std::string>& failure, const std::function<void()>& draw) {
    try {
      draw();
      if (!failure) output_.sync();
    } catch (const base::Error& error) {
      if (!failure) throw;
      if (error.what() != *failure) print_error(error.what());
    }
  }

  // Adds what the terminal shows to `observer`.
  link::RecordingEnding record(link::AgentLink& link, const wire::StartRecording& start,
                               fetching::BinaryFetcher& fetcher, link::RecordingObserver observer,
                               const std::function<void(uint64_t elapsed_ns)>& on_time = {}) {
    CommandEcho echo;
    Clock::time_point started_at = Clock::now();
    observer.on_start = [&](const wire::Header& header) {
      analysis_.check_view(header);
      started_at = Clock::now();
      print_note(start_text(header, link.board()));
    };
    observer.on_progress = [&](const wire::Progress& progress) {
      const std::chrono::duration<double> elapsed = Clock::now() - started_at;
      if (elapsed.count() < 0.5) return;
      if (on_time) on_time(std::chrono::duration_cast<std::chrono::nanoseconds>(elapsed).count());
      print_status(fmt::format("{}: {} samples, {} lost, {}",
                               support::seconds_text(elapsed.count(), 0), progress.samples(),
                               progress.lost(), support::size_text(output_.bytes())));
    };
    observer.on_command_output = std::bind_front(&CommandEcho::write, &echo);
    auto ending = link::run_recording(link, start, fetcher.observe(observer));
    fetcher.end_recording();
    print_note(
        fmt::format("Recording: {} ({})", output_.path(), support::size_text(output_.bytes())));
    return ending;
  }

  // It is only appended, and readers ignore a part of it, so the samples are never at risk.
  void store_analysis() {
    try {
      output_.append_analysis(appendix_.packets());
    } catch (const base::Error& error) {
      print_warning(fmt::format(
          "{}, so the recording has its samples but not their names; flamehost pack can store them",
          error.what()));
    }
  }

  void present(const model::Profile& profile) {
    store_analysis();
    const model::Measure& measure = analysis_.view(profile);
    // The heap's verdict is what the user waits for, so no warning comes after it.
    const bool is_of_growth = views::tells_of_growth(profile, measure);
    const ShownMeasures shown = with_waits(profile, {&measure});
    if (is_of_growth) analysis_.print_warnings(profile, shown);
    if (json_) {
      views::write_report_json(std::cout, profile, measure, report_);
    } else {
      report_.max_rows = is_of_growth ? 0 : kHottestFunctions;
      report_.growth_only = !report_.own && !report_.by_total;
      views::write_report_table(std::cout, profile, measure, report_);
      latency_report::write_latency_head(std::cout, profile);
    }
    flush_standard_output();
    print_other_views(profile, measure);
    if (!profile.scheduling.waits.empty() || !profile.spans.empty()) {
      print_note(
          fmt::format("`flamehost latency {}` says more about what was late", output_.path()));
    }
    if (!is_of_growth) analysis_.print_warnings(profile, shown);
    // Last, so that a full disk does not cost the table.
    source_.write_page(output_.page_path(), profile, measure, "");
    print_note("Flame graph: " + output_.page_path());
  }

  std::string board_;
  RawOutputFile output_{".flame"};
  flame_file::AnalysisAppendix appendix_;
  views::ReportOptions report_{.overview = true};
  bool json_ = false;
  bool live_ = false;
  BoardOptions board_options_;
  options::RecordingFlags flags_;
  std::vector<std::string> functions_;
  Analysis analysis_;
  PageSourceOptions source_;
};

}  // namespace

const CommandInfo kConnectCommand = {
    make_command<ConnectCommand>, "connect", "Record a board, and draw its flame graph",
    "  flamehost connect ssh://root@board --name gateway -d 10s -s build/\n"
    "  flamehost connect board:7000 -a -F 499 -o system.flame\n"
    "  flamehost connect board --name gateway --live\n"
    "  flamehost connect board --name gateway --keep 30s --trigger 'cpu>80' -o spike.flame\n"
    "  flamehost connect local -s build/ -- ./gateway --verbose"};

}  // namespace flame::host::cli
