#include "host/link/record_session.h"

#include <gtest/gtest.h>

#include "host/link/child_process.h"
#include "tests/support/files.h"

namespace flame {
namespace {

// Greets as an agent that has no abilities, and then falls silent.
std::string refusal_of(const wire::StartRecording& start) {
  wire::Reply hello;
  hello.mutable_hello()->set_agent_version("0.1.0");
  const test::TempDir dir;
  test::write_file(dir / "hello", preamble() + control_packet(hello.SerializeAsString()));
  const std::vector<std::string> agent = {"/bin/sh", "-c", R"(cat "$0"; cat >/dev/null)",
                                          dir / "hello"};
  AgentLink link(
      Transport::to_child(std::make_unique<ChildProcess>(agent, ChildProcess::Kind::kDetached)),
      "board", std::nullopt);
  try {
    return run_recording(link, start, {}).value_or("");
  } catch (const Error& error) {
    return error.what();
  }
}

TEST(RecordSession, AnAgentThatWouldIgnoreAnOptionIsNotAsked) {
  wire::StartRecording waits;
  waits.set_off_cpu(true);
  wire::StartRecording allocations;
  allocations.mutable_alloc();
  wire::StartRecording events;
  events.add_events("cycles");
  events.add_events("page-faults");
  wire::StartRecording on_board;
  on_board.set_unwind(wire::UNWIND_BOARD);
  for (const auto& [start, what] :
       {std::pair{waits, "--off-cpu"}, std::pair{allocations, "--alloc"},
        std::pair{events, "several events"}, std::pair{on_board, "--unwind board"}}) {
    const std::string refusal = refusal_of(start);
    EXPECT_NE(refusal.find(std::string("too old for ") + what + "; copy the new agent"),
              std::string::npos)
        << refusal;
  }
}

}  // namespace
}  // namespace flame
