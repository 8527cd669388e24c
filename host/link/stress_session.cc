#include "host/link/stress_session.h"

#include "host/link/board_task.h"

namespace flame::host::link {
namespace {

// The board is swamped on purpose, and at the end may have a slow card to wait for.
constexpr std::chrono::seconds kStressSilence{45};
// Each reading is kept, and an agent sends one a second.
constexpr std::chrono::milliseconds kShortestMeanInterval{100};
constexpr int kSpareReadings = 1000;

}  // namespace

void watch_stress(AgentLink& link, const wire::StartStress& start, const StressObserver& observer) {
  wire::Request request;
  *request.mutable_start_stress() = start;
  link.expect_overload(AgentLink::Overload::kBoard);
  auto due = std::chrono::steady_clock::now() - kSpareReadings * kShortestMeanInterval;
  for (BoardTask task(link, request);;) {
    const wire::Reply reply = task.next_reply();
    if (!reply.has_stress_record()) continue;
    const wire::StressRecord& record = reply.stress_record();
    if (record.has_start() == task.started()) {
      throw base::Error(link.board() + " sent its readings out of order");
    }
    if ((due += kShortestMeanInterval) > std::chrono::steady_clock::now()) {
      throw base::Error(link.board() + " sent more than the limit of ten readings a second");
    }
    task.mark_started(kStressSilence);
    if (record.has_start()) observer.on_start(record.start());
    if (record.has_reading()) observer.on_reading(record.reading());
    if (record.has_end()) return observer.on_end(record.end(), task.interrupted());
  }
}

}  // namespace flame::host::link
