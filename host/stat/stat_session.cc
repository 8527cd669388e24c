#include "host/stat/stat_session.h"

#include <fmt/format.h>

#include <algorithm>

#include "host/link/board_task.h"
#include "host/support/private_text.h"

namespace flame::host::stat {
namespace {

// Closing the counters of many tracepoints takes a slow board this long, and it says nothing then.
constexpr std::chrono::seconds kSilence{60};
// Bounds on what a board can make the host keep. Every tracepoint of a server is some thousands.
constexpr int kMaxCounters = 10'000;
constexpr size_t kMaxNotices = 100;
constexpr size_t kMaxNoticeBytes = 4096;

class StatSession {
 public:
  StatSession(link::AgentLink& link, const wire::Request& request, const StatObserver& observer)
      : link_(link), request_(request), task_(link, request), observer_(observer) {
    const wire::StartRecording& target = request.start_counting().target();
    subject_.board = support::without_logins(link.board());
    subject_.is_whole_system =
        target.whole_system() ||
        (target.pids().empty() && target.process_name().empty() && target.command().empty());
  }

  void run(size_t runs) {
    try {
      follow_run();
      while (result_.ends.size() < runs && !task_.interrupted() && !was_stopped_) {
        link_.send(request_);
        follow_run();
      }
    } catch (const base::Error&) {
      if (!result_.ends.empty()) report(runs);
      throw;
    }
    report(runs);
  }

 private:
  void follow_run() {
    start_.reset();
    last_.reset();
    while (true) {
      const wire::Reply reply = task_.next_reply();
      if (reply.has_command_output()) observer_.on_command_output(reply.command_output().data());
      const wire::Counts& counts = reply.counts();
      if (counts.has_start()) on_start(counts.start());
      if (counts.has_notice() && result_.warnings.size() < kMaxNotices) {
        warn(counts.notice().text().substr(0, kMaxNoticeBytes));
      }
      if (counts.has_snapshot()) on_snapshot(counts.snapshot());
      if (counts.has_end()) return on_end(counts.end());
    }
  }

  void on_start(const wire::CountingStart& start) {
    if (start.counters_size() > kMaxCounters) {
      throw base::Error(fmt::format("{} has more than the limit of {} counters; name fewer with -e",
                                    link_.board(), kMaxCounters));
    }
    task_.mark_started(kSilence);
    start_ = start;
    subject_.target = start.target();
    observer_.on_start(subject_, result_.ends.size() + 1);
  }

  void on_snapshot(const wire::CountingSnapshot& snapshot) {
    if (!start_) throw base::Error(link_.board() + " sent its counts out of order");
    if (request_.start_counting().request().interval_ms() != 0) {
      const std::chrono::duration<double> end = std::chrono::nanoseconds(snapshot.elapsed_ns());
      observer_.on_interval(
          subject_,
          {.tally = tally_between(*start_, last_.value_or(wire::CountingSnapshot()), snapshot),
           .end_s = end.count(),
           .is_first = !last_});
    }
    last_ = snapshot;
  }

  void on_end(const wire::End& end) {
    if (!start_ || !last_) throw base::Error(link_.board() + " ended without its counts");
    was_stopped_ = end.reason() == wire::End::REASON_STOPPED;
    // A run that was truncated would drag the mean down.
    if (was_stopped_ && !result_.ends.empty()) return;
    add_run(result_.tally, tally_between(*start_, {}, *last_));
    result_.ends.push_back(end);
    const bool has_command = !request_.start_counting().target().command().empty();
    if (has_command && end.reason() != wire::End::REASON_TARGET_EXITED) {
      warn("the command was still running when counting stopped, and has been ended");
    }
  }

  void warn(const std::string& text) {
    if (std::ranges::count(result_.warnings, text) == 0) result_.warnings.push_back(text);
  }

  void report(size_t runs) {
    if (result_.ends.size() < runs) {
      warn(fmt::format("the counts are of {} of the {} runs", result_.ends.size(), runs));
    }
    observer_.on_result(subject_, result_);
  }

  link::AgentLink& link_;
  const wire::Request& request_;
  link::BoardTask task_;  // One for all the runs, so that no Ctrl-C falls between two.
  const StatObserver& observer_;
  StatSubject subject_;
  StatResult result_;
  std::optional<wire::CountingStart> start_;
  std::optional<wire::CountingSnapshot> last_;
  bool was_stopped_ = false;
};

}  // namespace

void run_stat(link::AgentLink& link, const wire::StartCounting& start, size_t runs,
              const StatObserver& observer) {
  wire::Request request;
  *request.mutable_start_counting() = start;
  StatSession(link, request, observer).run(runs);
}

}  // namespace flame::host::stat
