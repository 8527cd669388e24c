#include "host/cli/survey.h"

#include <fmt/format.h>

#include <algorithm>
#include <list>
#include <mutex>
#include <thread>

#include "common/probes/load_errors.h"
#include "common/probes/probe_catalogue.h"
#include "common/probes/probe_settings.h"
#include "common/wire/packet.h"
#include "host/cli/console.h"
#include "host/link/bench_session.h"
#include "host/link/board_task.h"
#include "host/link/upload.h"
#include "host/scores/import/program_run.h"
#include "host/support/private_text.h"
#include "host/support/text.h"

namespace flame::host::cli {
namespace {

struct BoardRun {
  size_t index = 0;
  std::string typed;
  link::AgentLink link;
  bool began = false;
  bool was_busy = false;
  bool every_probe_ran = true;
  std::string failure;
  std::vector<std::string> program_failures;
  uint32_t program_threads = 1;  // The most that the program in hand has said that it used.
  size_t cpus = 0;
};

// Many boards are read-only or full by design, which fails a run only if it asked for storage.
bool is_excused(const wire::ProbeResult& result, const wire::StartBench& request) {
  const auto is_about_files = [](const std::string& setting) {
    return setting.starts_with("dir=") || setting.starts_with("file-");
  };
  return result.no_storage() && request.probes().empty() &&
         std::ranges::none_of(request.settings(), is_about_files);
}

std::string host_of(const std::string& typed) {
  std::string host;
  if (link::is_ssh_address(typed)) {
    host = link::parse_ssh_address(typed).host;
  } else if (const link::BoardAddress address = link::parse_board_address(typed);
             !address.is_local) {
    host = address.host;
  }
  return host == "localhost" || host == "127.0.0.1" || host == "::1" ? "" : host;
}

// Neither sign is enough: boards with one image send the same Hello; forwarded ports share a host.
bool may_be_one_board(const BoardRun& a, const BoardRun& b) {
  return host_of(a.typed) == host_of(b.typed) &&
         a.link.hello().board().SerializeAsString() == b.link.hello().board().SerializeAsString();
}

wire::BenchEnd interrupted_end() {
  wire::BenchEnd end;
  end.set_interrupted(true);
  return end;
}

void echo_output(const std::string& program, std::string_view output) {
  constexpr size_t kMostEchoedBytes = 8 << 10;
  if (output.empty()) return;
  const bool is_cut = output.size() > kMostEchoedBytes;
  if (is_cut) output.remove_prefix(output.size() - kMostEchoedBytes);
  print_note(program + (is_cut ? " printed this last:" : " printed:"));
  CommandEcho().write(output);
}

// The .bench file of boards that run in parallel. At every moment it holds all that has arrived, as
// one run after another in the order of the boards.
class BenchResults {
 public:
  BenchResults(RawOutputFile& output, size_t boards) : output_(output), runs_(boards) {}

  // From any thread. Throws Error.
  void add(size_t board, const wire::BenchRecord& record) {
    const std::string packet = wire::bench_packet(record.SerializeAsString());
    const std::lock_guard lock(mutex_);
    runs_[board] += packet;
    if (std::all_of(runs_.begin() + board + 1, runs_.end(), std::mem_fn(&std::string::empty))) {
      output_.append(packet);
    } else {
      output_.replace(support::joined(runs_, ""));
    }
  }

 private:
  RawOutputFile& output_;
  std::mutex mutex_;
  std::vector<std::string> runs_;  // The packets of each board.
};

class Survey {
 public:
  Survey(const SurveyPlan& plan, RawOutputFile& output)
      : plan_(plan), results_(output, plan.boards.size()), steps_(plan.boards.size()) {}

  SurveyOutcome run(const BoardOptions& options) {
    log_in(options);
    const std::vector<std::vector<BoardRun*>> queues = queue_by_board();
    takes_turns_ = queues.size() > 1;
    {
      std::vector<std::jthread> threads;
      threads.reserve(queues.size());
      for (const std::vector<BoardRun*>& queue : queues) {
        threads.emplace_back([this, &queue] {
          for (BoardRun* board : queue) attempt(*board);
        });
      }
    }
    for (BoardRun& board : boards_) {
      // It may have been busy with us, under another of its names.
      if (board.was_busy && !board.began && takes_turns_) attempt(board);
      if (!board.failure.empty()) outcome_.failures.push_back(board.failure);
      std::ranges::copy(board.program_failures, std::back_inserter(outcome_.failures));
      outcome_.every_probe_ran &= board.every_probe_ran;
    }
    return outcome_;
  }

 private:
  // On this thread and before any progress is shown, since each may ask for a token or a password.
  void log_in(const BoardOptions& options) {
    for (size_t index = 0; index < plan_.boards.size(); ++index) {
      const std::string& typed = plan_.boards[index];
      try {
        boards_.push_back({index, typed, options.open(typed)});
      } catch (const base::Error& error) {
        outcome_.failures.emplace_back(error.what());
        if (several()) print_warning(fmt::format("going on without {}: {}", typed, error.what()));
      }
    }
  }

  std::vector<std::vector<BoardRun*>> queue_by_board() {
    std::vector<std::vector<BoardRun*>> queues;
    for (BoardRun& board : boards_) {
      const auto same = std::ranges::find_if(
          queues, [&](const auto& queue) { return may_be_one_board(*queue.front(), board); });
      if (same == queues.end()) {
        queues.push_back({&board});
        continue;
      }
      print_note(fmt::format("{} may be the same board as {}, so it runs afterwards", board.typed,
                             same->front()->typed));
      same->push_back(&board);
    }
    return queues;
  }

  void attempt(BoardRun& board) {
    if (link::BoardTask::any_interrupted()) return print_warning(board.typed + " was not run");
    board.failure.clear();
    try {
      survey(board);
    } catch (const std::exception& error) {
      board.failure = error.what();
      board.was_busy = dynamic_cast<const probes::BusyError*>(&error) != nullptr;
    }
    if (several()) show(board, board.failure.empty() ? "done" : "stopped: " + board.failure);
  }

  // The boards share the host's link, so each measures the network alone, in a request of its own.
  void survey(BoardRun& board) {
    wire::StartBench together = plan_.request;
    std::vector<std::string> probes;
    if (plan_.programs.empty() || !together.probes().empty()) {
      probes = probes::requested_probes(together);
    }
    for (const LocalProgram& program : plan_.programs) {
      program.check_suits(static_cast<arch::Arch>(board.link.hello().board().arch()), board.typed);
    }
    const bool network_apart = takes_turns_ && std::erase(probes, probes::kNetworkProbe) > 0;
    if (network_apart) together.mutable_probes()->Assign(probes.begin(), probes.end());

    wire::BenchRecord last;
    if (!probes.empty()) *last.mutable_end() = request(board, together, network_apart);
    if (network_apart && !last.end().interrupted()) *last.mutable_end() = network_in_turn(board);
    for (const LocalProgram& program : plan_.programs) {
      if (!last.end().interrupted()) *last.mutable_end() = run_program(board, program);
    }
    if (board.began) {
      results_.add(board.index, last);
    } else {
      print_warning(board.typed + " was not run");
    }
  }

  // On one core of each cluster. Only its output tells that a build has a fixed number of threads,
  // and it then runs again with a CPU for each.
  wire::BenchEnd run_program(BoardRun& board, const LocalProgram& program) {
    wire::StartBench start = plan_.request;
    *start.mutable_program() = program.request;
    board.program_threads = 1;
    wire::BenchEnd end = upload_and_request(board, program, start);
    if (end.interrupted() || board.program_threads == 1 || board.cpus < 2 ||
        probes::parse_probe_settings(start).threads != 0) {
      return end;
    }
    start.add_settings(
        fmt::format("threads={}", std::min<size_t>(board.program_threads, board.cpus)));
    return upload_and_request(board, program, start);
  }

  wire::BenchEnd upload_and_request(BoardRun& board, const LocalProgram& program,
                                    const wire::StartBench& start) {
    const auto send = [&](const std::string& path) {
      if (link::BoardTask::any_interrupted()) return false;
      show(board, "uploading " + path);
      return link::upload(board.link, path, uploaded_name(path));
    };
    if (send(program.path) && std::ranges::all_of(program.files, send)) {
      return request(board, start, false);
    }
    return interrupted_end();
  }

  void note_program(BoardRun& board, const wire::ProbeResult& result) {
    const std::string place = several() ? board.typed + ": " : "";
    if (!result.has_program()) {
      board.program_failures.push_back(
          fmt::format("{}{} could not run: {}", place, result.probe(), result.error()));
      return;
    }
    const scores::importer::ProgramScores read = scores::importer::read_program_run(result);
    board.program_threads = std::max(board.program_threads, read.threads);
    if (!read.failure.empty()) board.program_failures.push_back(place + read.failure);
    if (plan_.shows_output || !read.failure.empty()) {
      const std::lock_guard turn(echo_);
      echo_output(place + result.probe(), result.program().output());
    }
  }

  wire::BenchEnd network_in_turn(BoardRun& board) {
    show(board, "waiting for its turn on the network");
    const std::lock_guard turn(network_);
    if (link::BoardTask::any_interrupted()) return interrupted_end();
    wire::StartBench alone = plan_.request;
    alone.clear_probes();
    alone.add_probes(probes::kNetworkProbe);
    return request(board, alone, false);
  }

  // A board's requests make one run in the file: the first header, and no end.
  wire::BenchEnd request(BoardRun& board, const wire::StartBench& start, bool network_follows) {
    const auto keep = [&](const wire::BenchRecord& record) {
      if (record.has_header()) {
        if (!board.began) begin(board, record, network_follows);
      } else if (!record.has_end()) {
        results_.add(board.index, record);
        if (start.has_program()) return note_program(board, record.result());
        board.every_probe_ran &=
            record.result().error().empty() || is_excused(record.result(), plan_.request);
      }
    };
    const bool follows = board.began;
    const auto show_progress = [&](const wire::BenchProgress& progress) {
      const uint32_t step = std::min(progress.steps_done() + 1, progress.steps());
      show(board, follows ? progress.step()
                          : fmt::format("{} of {}: {}", step, progress.steps(), progress.step()));
    };
    return link::run_bench(board.link, start, {keep, show_progress});
  }

  void begin(BoardRun& board, wire::BenchRecord header, bool network_follows) {
    if (network_follows) header.mutable_header()->add_probes(probes::kNetworkProbe);
    for (const LocalProgram& program : plan_.programs) {
      if (std::ranges::count(header.header().probes(), program.title()) != 0) continue;
      header.mutable_header()->add_probes(program.title());
    }
    for (const wire::ClusterFacts& cluster : header.header().board().facts().clusters()) {
      board.cpus += cluster.cpus_size();
    }
    results_.add(board.index, header);
    board.began = true;
    wire::BenchRecord label;
    *label.mutable_label() = plan_.label;
    // Boards that run the same image have the same hostname.
    if (several()) label.mutable_label()->set_name(support::without_logins(board.typed));
    results_.add(board.index, label);
    print_note(fmt::format("Running {} on {}; Ctrl-C keeps what has finished",
                           fmt::join(header.header().probes(), ", "), board.link.board()));
  }

  void show(const BoardRun& board, const std::string& step) {
    steps_.show(board.index, several() ? board.typed + ": " + step : step);
  }

  bool several() const { return plan_.boards.size() > 1; }

  const SurveyPlan& plan_;
  BenchResults results_;
  StepLines steps_;
  std::list<BoardRun> boards_;  // A link must not move once it is in use.
  bool takes_turns_ = false;
  std::mutex network_;
  std::mutex echo_;
  SurveyOutcome outcome_;
};

}  // namespace

SurveyOutcome run_survey(const SurveyPlan& plan, const BoardOptions& options,
                         RawOutputFile& output) {
  return Survey(plan, output).run(options);
}

}  // namespace flame::host::cli
