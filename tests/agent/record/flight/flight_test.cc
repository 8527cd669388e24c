#include <gmock/gmock.h>
#include <gtest/gtest.h>

#include <random>

#include "agent/os/system.h"
#include "agent/record/flight/flight_recorder.h"
#include "common/base/nanoseconds.h"
#include "tests/agent/support/transcript.h"

namespace flame::agent::flight {
namespace {

using Condition = wire::TriggerCondition;
using ::testing::ElementsAre;

constexpr uint64_t kSecond = base::kNsPerSecond;
constexpr uint64_t kStep = kSecond / 10;

wire::Trigger trigger_of(Condition::Kind kind) {
  wire::Trigger trigger;
  trigger.mutable_condition()->set_kind(kind);
  return trigger;
}

wire::Record mapping_of(uint32_t pid, uint64_t start, uint64_t length, uint32_t binary) {
  wire::Record record;
  record.mutable_mapping()->set_pid(pid);
  record.mutable_mapping()->set_start(start);
  record.mutable_mapping()->set_length(length);
  record.mutable_mapping()->set_binary_id(binary);
  return record;
}

wire::Record fork_of(uint32_t parent_pid, uint32_t pid) {
  wire::Record record;
  record.mutable_fork()->set_pid(pid);
  record.mutable_fork()->set_tid(pid);
  record.mutable_fork()->set_parent_pid(parent_pid);
  record.mutable_fork()->set_parent_tid(parent_pid);
  return record;
}

wire::Record exit_of(uint32_t pid, uint32_t tid) {
  wire::Record record;
  record.mutable_exit()->set_pid(pid);
  record.mutable_exit()->set_tid(tid);
  return record;
}

wire::Record name_of(uint32_t pid, uint32_t tid, const std::string& name) {
  wire::Record record;
  record.mutable_thread_name()->set_pid(pid);
  record.mutable_thread_name()->set_tid(tid);
  record.mutable_thread_name()->set_name(name);
  return record;
}

// Each page of each process, with its binary and offset.
using Pages = std::map<uint32_t, std::map<uint64_t, std::pair<uint32_t, uint64_t>>>;

void apply_page_by_page(const wire::Record& record, Pages& pages) {
  if (record.has_fork()) pages[record.fork().pid()] = pages[record.fork().parent_pid()];
  if (record.thread_name().exec()) pages.erase(record.thread_name().pid());
  const wire::Mapping& mapping = record.mapping();
  for (uint64_t at = 0; at < mapping.length(); ++at) {
    pages[mapping.pid()][mapping.start() + at] = {mapping.binary_id(), mapping.file_offset() + at};
  }
  std::erase_if(pages, [](const auto& process) { return process.second.empty(); });
}

TEST(FoldedMetadata, DescribesTheAddressSpacesThatItsRecordsWouldLeave) {
  std::mt19937 random(22);
  const auto below = [&](uint32_t limit) { return static_cast<uint32_t>(random() % limit); };
  FoldedMetadata folded;
  Pages expected;
  for (int step = 0; step < 1000; ++step) {
    const uint32_t pid = 1 + below(4);
    wire::Record record = mapping_of(pid, below(40), 1 + below(12), below(5));
    if (const uint32_t choice = below(12); choice == 0) {
      record = fork_of(1 + pid % 4, pid);
    } else if (choice == 1) {
      record = name_of(pid, pid, "new");
      record.mutable_thread_name()->set_exec(true);
    }
    folded.apply(record, 1);
    apply_page_by_page(record, expected);
    Pages described;
    folded.describe({}, [&](wire::Record& next) { apply_page_by_page(next, described); });
    ASSERT_EQ(described, expected) << "after step " << step;
  }
}

TEST(FoldedMetadata, ForgetsThreadsThatExitedOrAreGoneButNotAProcessThatOutlivesItsFirst) {
  FoldedMetadata folded;
  for (const wire::Record& record :
       {name_of(1, 1, "first"), name_of(1, 2, "worker"), name_of(3, 3, "exited"),
        name_of(4, 4, "exit lost"), exit_of(1, 1), exit_of(3, 3)}) {
    folded.apply(record, kSecond);
  }
  const auto names_at = [&](uint64_t time_ns) {
    folded.forget_exited(time_ns, time_ns + 30 * kSecond, [](uint32_t tid) { return tid == 4; });
    std::vector<std::string> names;
    folded.describe({}, [&](wire::Record& next) { names.push_back(next.thread_name().name()); });
    return names;
  };
  EXPECT_THAT(names_at(2 * kSecond), ElementsAre("first", "worker", "exited", "exit lost"));
  EXPECT_THAT(names_at(10 * kSecond), ElementsAre("first", "worker", "exit lost"));
  EXPECT_THAT(names_at(40 * kSecond), ElementsAre("first", "worker"));
}

// A made-up recording, with ten samples a second of this process.
class Flight : public ::testing::Test, private output::RecordingSink {
 protected:
  void start(uint64_t keep_s, uint64_t max_bytes = 0) {
    wire::StartRecording request;
    request.set_keep_ms(1000 * keep_s);
    request.set_max_bytes(max_bytes);
    output::RecordingSink& sink = *this;
    flight = std::make_unique<FlightRecorder>(
        request, sink,
        FlightRecorder::Hooks{[this] { writer->cut(); },
                              [this](const BinaryIds& ids) { kept_binaries = ids; }, [] {}},
        1 << 20);
    writer = std::make_unique<output::RecordWriter>(*flight);
    writer->set_time(time_ns);
    wire::Record header;
    header.mutable_header()->set_start_ns(time_ns);
    header.mutable_header()->add_events();
    add(header);
    flight->start();
    add(name_of(pid, pid, "service"));
    map_binary(pid, 1);
  }

  void add(wire::Record record) { writer->add(record); }

  void map_binary(uint32_t process, uint32_t id) {
    wire::Record binary;
    binary.mutable_binary()->set_id(id);
    binary.mutable_binary()->set_path("/bin/" + std::to_string(id));
    add(binary);
    add(mapping_of(process, 4096, 4096, id));
  }

  void pass(
      double seconds, const std::function<void()>& each_step = [] {}) {
    for (int step = 0; step < 10 * seconds; ++step) {
      writer->set_time(time_ns += kStep);
      wire::Record record;
      record.mutable_sample()->set_pid(pid);
      record.mutable_sample()->set_period(time_ns * 0x9e3779b97f4a7c15);
      add(record);
      each_step();
      writer->flush();
      flight->advance_to(time_ns);
    }
  }

  void fire(Condition::Kind kind) { flight->policy().fire(trigger_of(kind), time_ns); }
  void go_on(Condition::Kind kind, double seconds) {
    pass(seconds, [&] { flight->policy().still_firing(trigger_of(kind).condition(), time_ns); });
  }

  static double seconds_of(const test::Transcript& piece) {
    return static_cast<double>(piece.times_ns.back() - piece.header().start_ns()) / kSecond;
  }
  static int triggers_in(const test::Transcript& piece) {
    return std::ranges::count_if(piece.records, &wire::Record::has_trigger);
  }

  uint32_t pid = ::getpid();
  uint64_t time_ns = os::now_ns();
  std::unique_ptr<FlightRecorder> flight;
  std::unique_ptr<output::RecordWriter> writer;
  std::vector<std::string> files;
  std::vector<test::Transcript> pieces;
  BinaryIds kept_binaries;
  size_t backlog = 0;

 private:
  size_t backlog_bytes() const override { return backlog; }
  void on_piece_begin(uint64_t bytes) override {
    promised_bytes_ = bytes;
    files.push_back(wire::preamble());
    is_in_piece_ = true;
  }
  void write_data_packet(std::string packets) override {
    if (is_in_piece_) files.back() += packets;
  }
  void on_piece_end() override {
    is_in_piece_ = false;
    if (promised_bytes_ != 0) {
      EXPECT_EQ(files.back().size(), wire::kPreambleBytes + promised_bytes_);
    }
    EXPECT_TRUE(pieces.emplace_back(files.back()).ended());
    expect_labels_to_run_on(files.back());
  }

  static void expect_labels_to_run_on(const std::string& file) {
    wire::PacketSplitter splitter("a piece");
    splitter.feed(file);
    int count = 0;
    int first_uncopied = 0;
    while (const std::optional<wire::Packet> packet = splitter.next()) {
      const bool is_copy = packet->label.role == wire::PacketLabel::Role::kMetadataCopy;
      EXPECT_GE(packet->label.metadata_count, is_copy ? first_uncopied : count);
      EXPECT_LE(packet->label.metadata_count, count);
      if (is_copy) first_uncopied = packet->label.metadata_count + 1;
      if (packet->label.role == wire::PacketLabel::Role::kMetadata) ++count;
    }
    EXPECT_EQ(splitter.skipped_bytes(), 0U);
  }

  uint64_t promised_bytes_ = 0;
  bool is_in_piece_ = false;
};

TEST_F(Flight, SavesTheLeadUpAndTheWholeEventOnceItHasEnded) {
  start(8);
  pass(100);
  fire(Condition::KIND_CPU);
  go_on(Condition::KIND_CPU, 5);
  fire(Condition::KIND_SIGNAL);
  pass(1.5);
  EXPECT_EQ(pieces.size(), 0U);
  pass(100);
  flight->finish({}, time_ns);
  ASSERT_EQ(pieces.size(), 1U);
  EXPECT_NEAR(seconds_of(pieces[0]), 8.5 + 5 + 2, 0.6);
  EXPECT_NEAR(static_cast<double>(pieces[0].samples.size()), 10 * seconds_of(pieces[0]), 0.1);
  EXPECT_EQ(triggers_in(pieces[0]), 2);
  EXPECT_EQ(pieces[0].binary("1").id(), 1U);
  EXPECT_EQ(pieces[0].end().reason(), wire::End::REASON_WENT_ON);
}

TEST_F(Flight, GivesOneFileForAnEventThatNeverEndsAndStillSavesOthers) {
  start(4);
  pass(200, [&] { fire(Condition::KIND_SPAN); });
  ASSERT_EQ(pieces.size(), 1U);
  EXPECT_NEAR(seconds_of(pieces[0]), 30, 0.5);
  fire(Condition::KIND_CPU);
  go_on(Condition::KIND_SPAN, 3);
  ASSERT_EQ(pieces.size(), 2U);
  EXPECT_EQ(triggers_in(pieces[1]), 1);
  pass(3);
  fire(Condition::KIND_SPAN);
  pass(3);
  EXPECT_EQ(pieces.size(), 3U);
}

TEST_F(Flight, SavesAtOnceOnASignalOrAnExitAndSavesAPendingEventAtTheEnd) {
  start(4);
  fire(Condition::KIND_SIGNAL);
  pass(0.1);
  EXPECT_EQ(pieces.size(), 1U);
  fire(Condition::KIND_CPU);
  fire(Condition::KIND_EXIT);
  pass(0.1);
  EXPECT_EQ(pieces.size(), 2U);
  fire(Condition::KIND_RSS);
  flight->finish({}, time_ns);
  ASSERT_EQ(pieces.size(), 3U);
  EXPECT_EQ(pieces[2].end().reason(), wire::End::REASON_STOPPED);
}

TEST_F(Flight, SaysSoWhenTheCapCutsTheLeadUpShort) {
  start(3600, 32 << 10);
  pass(300);
  fire(Condition::KIND_CPU);
  go_on(Condition::KIND_CPU, 30);
  ASSERT_EQ(pieces.size(), 1U);
  EXPECT_THAT(pieces[0].notices["lead-up-cut"], ::testing::HasSubstr("raise --max-size"));
  EXPECT_LT(files[0].size(), 18U << 10);
}

TEST_F(Flight, SkipsASaveWhileTheSinkIsFarBehindAndSaysSoInTheNext) {
  start(4);
  backlog = 2 << 20;
  fire(Condition::KIND_SIGNAL);
  pass(1);
  EXPECT_EQ(pieces.size(), 0U);
  backlog = 0;
  fire(Condition::KIND_SIGNAL);
  pass(1);
  ASSERT_EQ(pieces.size(), 1U);
  EXPECT_TRUE(pieces[0].notices.contains("save-skipped"));
}

TEST_F(Flight, ForgetsTheProcessesAndBinariesThatHaveComeAndGone) {
  start(4);
  uint32_t child = 1 << 23;  // Above every real pid.
  uint32_t binary = 1;
  for (const int seconds : {20, 300}) {
    pass(seconds, [&] {
      add(fork_of(pid, ++child));
      map_binary(child, ++binary);
      add(exit_of(child, child));
    });
    fire(Condition::KIND_SIGNAL);
    pass(0.1);
  }
  ASSERT_EQ(pieces.size(), 2U);
  EXPECT_LT(pieces[1].records.size(), pieces[0].records.size() * 5 / 4);
  EXPECT_TRUE(kept_binaries.contains(1));
  EXPECT_LT(kept_binaries.size(), 100U);
}

TEST_F(Flight, WithoutKeepPutsEachSampleInExactlyOnePiece) {
  start(0, 32 << 10);
  pass(100);
  flight->finish({}, time_ns);
  ASSERT_GT(pieces.size(), 3U);
  size_t samples = 0;
  uint64_t end_ns = pieces[0].header().start_ns();
  for (const test::Transcript& piece : pieces) {
    samples += piece.samples.size();
    EXPECT_EQ(piece.header().start_ns(), std::exchange(end_ns, piece.times_ns.back()));
    EXPECT_EQ(piece.binary("1").id(), 1U);
  }
  EXPECT_EQ(samples, 1000U);
}

}  // namespace
}  // namespace flame::agent::flight
