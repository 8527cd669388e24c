#include "host/profiling/import/flame/recording_analyzer.h"

#include <gmock/gmock.h>

#include <boost/algorithm/hex.hpp>
#include <sstream>

#include "common/wire/packet.h"
#include "host/profiling/export/folded.h"
#include "host/profiling/model/filter.h"
#include "host/profiling/views/flat_profile.h"
#include "proto/recording.pb.h"
#include "tests/support/errors.h"

namespace flame::host::flame_file {
namespace {

using testing::HasSubstr;

constexpr uint64_t kKernelText = 0xffffffff80000000;

// A riscv64 recording whose binaries are nowhere to be found, so that frames are module+offset.
class FakeRecording {
 public:
  explicit FakeRecording(bool off_cpu = false) {
    wire::Header& header = *add().mutable_header();
    header.mutable_board()->set_arch(wire::ARCH_RISCV64);
    header.add_events()->set_name("cpu-clock");
    header.set_stack_copy_bytes(32768);
    if (off_cpu) header.add_events()->set_role(wire::Event::ROLE_OFF_CPU);
    header.mutable_events(0)->set_frequency_hz(off_cpu ? 10 : 0);
  }

  wire::Record& add() {
    wire::Record& record = *batch_.add_records();
    record.set_time_delta_ns(100'000'000);
    return record;
  }

  void exec(uint32_t pid, const std::string& name, uint64_t start) {
    wire::ThreadName& thread = *add().mutable_thread_name();
    thread.set_pid(pid);
    thread.set_tid(pid);
    thread.set_name(name);
    thread.set_exec(true);

    wire::Binary& binary = *add().mutable_binary();
    binary.set_id(++binaries_);
    binary.set_path("/no/such/" + name);
    binary.set_build_id("\x12\x34");
    binary.set_arch(wire::ARCH_RISCV64);
    wire::Segment& code = *binary.add_segments();
    code.set_file_offset(0x1200);  // As lld lays it out: in mid-page, and not at its address.
    code.set_file_bytes(0x800);
    code.set_link_address(0x2200);
    code.set_executable(true);

    wire::Mapping& mapping = *add().mutable_mapping();
    mapping.set_pid(pid);
    mapping.set_start(start);
    mapping.set_length(0x1000);
    mapping.set_file_offset(0x1000);
    mapping.set_binary_id(binaries_);
  }

  void fork(uint32_t parent, uint32_t pid, uint32_t tid) {
    wire::Fork& fork = *add().mutable_fork();
    fork.set_parent_pid(parent);
    fork.set_parent_tid(parent);
    fork.set_pid(pid);
    fork.set_tid(tid);
  }

  wire::Sample& sample(uint32_t pid, uint64_t pc) {
    wire::Sample& sample = *add().mutable_sample();
    sample.set_pid(pid);
    sample.set_tid(pid);
    const uint64_t pc_ra_sp[] = {pc, 0, 0x7000'0000};
    sample.set_register_mask(0b111);
    sample.set_registers(pc_ra_sp, sizeof pc_ra_sp);
    return sample;
  }

  void span(uint32_t pid, uint64_t from_ms, uint64_t to_ms, wire::OffCpu::State state,
            uint64_t stack_id = 0) {
    wire::OffCpu& spans = *add().mutable_off_cpu();
    spans.set_pid(pid);
    spans.set_tid(pid);
    spans.set_start_ns(from_ms * 1'000'000);
    wire::OffCpu::Span& span = *spans.add_spans();
    span.set_state(state);
    span.set_duration_ns((to_ms - from_ms) * 1'000'000);
    span.set_stack_id(stack_id);
  }

  wire::Header& header() { return *batch_.mutable_records(0)->mutable_header(); }
  void clear() { batch_.Clear(); }

  std::string bytes() const {
    return wire::preamble() + wire::DataPacketEncoder().encode(batch_.SerializeAsString());
  }

 private:
  wire::Batch batch_;
  uint32_t binaries_ = 0;
};

model::Profile analyze(const std::string& bytes) {
  RecordingAnalyzer analyzer("run.flame", {.host_root = std::nullopt});
  analyzer.feed(bytes);
  return analyzer.finish();
}

std::string folded(const model::Profile& profile, size_t measure = 0) {
  std::ostringstream out;
  exporter::write_folded(out, profile, profile.measures.at(measure));
  return out.str();
}

std::string warning(const model::Profile& profile, std::string_view code) {
  const auto found = std::ranges::find(profile.warnings, code, &model::Warning::code);
  return found == profile.warnings.end() ? "(no such warning)" : found->text;
}

TEST(RecordingAnalyzer, AllocationsOfFormat1AreRequestsAlone) {
  FakeRecording recording;
  recording.header().add_events()->set_role(wire::Event::ROLE_ALLOC);
  recording.exec(10, "shell", 0x50000);
  wire::Sample& request = recording.sample(10, 0x50210);
  request.set_event(1);
  request.set_alloc_bytes(4000);
  const model::Profile profile = analyze(recording.bytes());
  ASSERT_EQ(profile.measures.size(), 2);
  EXPECT_EQ(profile.measures[1].name, "alloc");
  EXPECT_EQ(model::total_weight(profile.measures[1]), 4000);
  EXPECT_EQ(profile.heap, nullptr);
}

TEST(RecordingAnalyzer, AnAddressMeansWhatWasMappedThereAtTheTime) {
  FakeRecording recording;
  recording.exec(10, "shell", 0x50000);
  recording.fork(10, 11, 11);
  recording.sample(11, 0x50210);
  recording.exec(11, "tool", 0x50000);
  recording.sample(11, 0x50220);
  recording.sample(10, 0x50230);
  recording.fork(10, 11, 11);  // The pid is used again.
  recording.sample(11, 0x50240);

  EXPECT_EQ(folded(analyze(recording.bytes())),
            "shell;[truncated];shell+0x2210 1\n"
            "shell;[truncated];shell+0x2230 1\n"
            "shell;[truncated];shell+0x2240 1\n"
            "tool;[truncated];tool+0x2220 1\n");
}

TEST(RecordingAnalyzer, ForgetsExitedProcessesButNotOneWhoseFirstThreadAloneHasExited) {
  FakeRecording recording;
  recording.exec(10, "gone", 0x50000);
  recording.sample(10, 0x50210);
  recording.exec(20, "stays", 0x50000);
  recording.fork(20, 20, 21);
  recording.sample(20, 0x50210).set_tid(21);
  for (const uint32_t pid : {10, 20}) {
    wire::Exit& exit = *recording.add().mutable_exit();
    exit.set_pid(pid);
    exit.set_tid(pid);
  }
  recording.add().set_time_delta_ns(60'000'000'000);
  RecordingAnalyzer analyzer("board", {.host_root = std::nullopt});
  analyzer.feed(recording.bytes());
  analyzer.forget_through(60'000'000'000);
  EXPECT_THAT(analyzer.snapshot().threads, testing::IsEmpty());

  recording.clear();
  recording.sample(20, 0x50220).set_tid(21);
  recording.sample(10, 0x50220);
  analyzer.feed(recording.bytes().substr(wire::preamble().size()));
  const std::string stacks = folded(analyzer.finish());
  EXPECT_THAT(stacks, HasSubstr("stays;[truncated];stays+0x2220 1\n"));
  EXPECT_THAT(stacks, testing::Not(HasSubstr("gone")));
}

TEST(RecordingAnalyzer, AKernelAddressIsNamedOnlyInsideItsSymbol) {
  FakeRecording recording;
  wire::KernelSymbol& symbol = *recording.add().mutable_kernel_symbol();
  symbol.set_start(kKernelText);
  symbol.set_length(0x40);
  symbol.set_name("kthread");
  wire::Sample& sample = *recording.add().mutable_sample();
  sample.set_tid(2);
  sample.add_kernel_chain(kKernelText + 0x40);
  sample.add_kernel_chain(kKernelText + 0x40);  // Where a last call returns to.

  const model::Profile profile = analyze(recording.bytes());
  EXPECT_EQ(folded(profile), ":2;kthread_[k];[kernel]+0xffffffff80000040_[k] 1\n");
  EXPECT_EQ(model::complete_share(profile, profile.measures.front()), 1);
}

TEST(RecordingAnalyzer, EachShortfallComesWithItsShareAndTheWayOut) {
  FakeRecording recording;
  recording.exec(10, "gateway", 0x50000);
  for (int count = 0; count < 3; ++count) recording.sample(10, 0x50210);
  recording.add().mutable_lost()->set_count(1);

  const model::Profile profile = analyze(recording.bytes());
  EXPECT_EQ(profile.lost, 1);
  EXPECT_THAT(warning(profile, "lost-in-ring"), HasSubstr("1 record (25.0%)"));
  EXPECT_THAT(warning(profile, "code-missing"), HasSubstr("3 stacks (100.0%)"));
  EXPECT_THAT(warning(profile, "code-missing"), HasSubstr("--sysroot"));
  EXPECT_THAT(warning(profile, "symbols-missing"), HasSubstr("-s (build id 1234)"));
  EXPECT_THAT(warning(profile, "ends-early"), HasSubstr("after 0.8 s"));
}

TEST(RecordingAnalyzer, RecordsFromALaterReleaseAreSteppedOver) {
  FakeRecording recording;
  recording.exec(10, "gateway", 0x50000);
  ASSERT_TRUE(recording.add().MergeFromString("\xA2\x06\x03new"));  // Field 100.
  recording.sample(10, 0x50210);
  EXPECT_EQ(folded(analyze(recording.bytes())), "gateway;[truncated];gateway+0x2210 1\n");
}

TEST(RecordingAnalyzer, ARecordingWithNoWholePacketIsAnError) {
  const std::string start = FakeRecording().bytes().substr(0, 30);
  EXPECT_THAT(test::error_of([&] { analyze(start); }), HasSubstr("run.flame is truncated"));
}

// These bytes are what version 1 wrote. They must go on opening, so they are never regenerated.
TEST(RecordingAnalyzer, FormatVersion1Opens) {
  const model::Profile profile = analyze(boost::algorithm::unhex(std::string(
      "464C414D4552454301000000F14A9E7D0201000011010000ED53233A28B52FFD0050440800A6103D37605593"
      "0E148320088220B068100467866B44B5FF9916638B42446FA79E4914B990962AE7BB5A546BFB7F8F811A095B"
      "51EDB6C851D87B072F002C002E001DD2A41B1F4CD4D6B3A6DBB4AC8A7345E48B8F052ED4D673A5DDCFC04175"
      "2C4AE1E3A1240FCAC6AE2D17D4D67341073042E6046AEB99D22D333FE723CC1F1F4F24B5F56CE936251EC547"
      "CC194E2DF3D04E5A56C5B9240EF5B9A44E202C2162BBF7DE00FFCF041406ED2A7F84B11D234CD4D6F342B709"
      "6013527D6C3420092364CA85DA7A1EE8375F146C83DA7A861A6257416D3D4BBA5940138C31E6611117A3887B"
      "EF3D6301DC002318354D6D3D3B34C6A6F2A057460600866B08DA0057E77043A803AF580B52")));
  EXPECT_EQ(folded(profile), "gateway;[truncated];gateway+0x2210;vfs_read_[k] 1\n");
  EXPECT_EQ(profile.measures.front().name, "cpu-clock");
  EXPECT_EQ(profile.modules.front().build_id, "1234");
  EXPECT_EQ(profile.lost, 7);
  EXPECT_EQ(warning(profile, "ends-early"), "(no such warning)");
}

constexpr size_t kOffCpu = 1;
constexpr size_t kWall = 2;

// A second of one thread, sampled twice at 10 Hz and not in the kernel.
model::Profile with_waits() {
  FakeRecording recording(/*off_cpu=*/true);
  recording.exec(10, "app", 0x50000);
  recording.sample(10, 0x50210);
  recording.sample(10, 0x50220);
  wire::Sample& wait = recording.sample(10, 0x50230);
  wait.set_event(1);
  wait.add_kernel_chain(kKernelText);
  wait.mutable_wait_stack()->set_id(7);
  recording.span(10, 0, 300, wire::OffCpu::STATE_RUNNING);
  recording.span(10, 300, 500, wire::OffCpu::STATE_SLEEPING, 7);
  recording.span(10, 500, 800, wire::OffCpu::STATE_SLEEPING, 7);
  recording.span(10, 800, 950, wire::OffCpu::STATE_PREEMPTED, 8);  // Its stack was shed.
  recording.span(10, 950, 1000, wire::OffCpu::STATE_UNKNOWN);
  recording.span(10, 1000, 2000, wire::OffCpu::STATE_ELSEWHERE);
  return analyze(recording.bytes());
}

TEST(Waits, WallTimeIsAllAccountedForAndWhatIsNotKnownIsMarked) {
  const model::Profile profile = with_waits();
  EXPECT_EQ(folded(profile, kWall),
            "app;[running, not sampled] 100000\n"
            "app;[stack not recorded];[preempted] 150000\n"
            "app;[state not recorded] 50000\n"
            "app;[truncated];app+0x2210 100000\n"
            "app;[truncated];app+0x2220 100000\n"
            "app;[truncated];app+0x2230;[kernel]+0xffffffff80000000_[k];[sleeping] 500000\n");
  EXPECT_EQ(model::total_weight(profile.measures[kOffCpu]), 650'000);
  EXPECT_EQ(profile.measures[kOffCpu].size(), 2);
  EXPECT_THAT(warning(profile, "waits-without-stack"), HasSubstr("23.1%"));
  EXPECT_THAT(warning(profile, "waits-unknown"), HasSubstr("5.0%"));
}

TEST(Waits, ARangeOfTimeKeepsItsPartOfALongWait) {
  model::Profile profile = with_waits();
  model::Filter({.time = "400ms,450ms"}).apply(profile, "run.flame");
  EXPECT_THAT(folded(profile, kOffCpu), testing::EndsWith("[sleeping] 50000\n"));
  EXPECT_EQ(model::total_weight(profile.measures[kWall]), 50'000);
}

TEST(Waits, TheHottestFunctionIsTheOneThatWaitsAndNotTheKernel) {
  const model::Profile profile = with_waits();
  const views::FunctionCost top = views::hottest_first(profile, profile.measures[kOffCpu]).front();
  EXPECT_EQ(top.function.name, "app+0x2230");
  EXPECT_EQ(top.states.heaviest(), model::ThreadState::kSleeping);
  EXPECT_EQ(top.self, 500'000);
}

}  // namespace
}  // namespace flame::host::flame_file
