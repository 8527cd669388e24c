// Recordings, results and views, under the faults of disks and of their writers.

#include <gmock/gmock.h>

#include <csignal>
#include <filesystem>
#include <functional>
#include <map>
#include <optional>
#include <thread>

#include "common/wire/packet.h"
#include "common/wire/stack_table.h"
#include "proto/recording.pb.h"
#include "tests/support/eventually.h"
#include "tests/support/folded.h"
#include "tests/support/programs.h"

namespace flame::test {
namespace {

namespace fs = std::filesystem;

using testing::HasSubstr;
using testing::Not;

constexpr const char* kSpin = "while :; do :; done";

Arguments operator+(Arguments first, const Arguments& second) {
  first.insert(first.end(), second.begin(), second.end());
  return first;
}

// A name gets its file added if a namesake was sampled anywhere in the recording, so it may have
// one only while the recording is whole.
std::map<std::string, uint64_t> by_plain_names(const std::string& folded) {
  const FoldedStacks all(folded);
  std::map<std::string, uint64_t> weights;
  for (const FoldedStacks::Stack& stack : all.stacks()) {
    std::string chain;
    for (const std::string& frame : stack.frames) chain += frame.substr(0, frame.find(" (")) + ';';
    weights[chain] += stack.weight;
  }
  return weights;
}

class Files : public testing::Test {
 protected:
  RunResult command(const Arguments& arguments) const { return run(arguments, user.options()); }
  // Runs it as "$@" of a shell script.
  RunResult in_shell(const std::string& script, const Arguments& arguments) const {
    return command(Arguments{"sh", "-c", script, "sh"} + arguments);
  }
  RunResult with_size_limit(int bytes, const Arguments& arguments) const {
    // The messages go through a pipe, to which the limit does not apply.
    return in_shell("said=$(prlimit --fsize=" + std::to_string(bytes) +
                        R"( "$@" 2>&1); status=$?; echo "$said" >&2; exit $status)",
                    arguments);
  }

  // With a file system at small/, whose files are copied home afterwards. Nothing if not root.
  std::optional<RunResult> on_disk_of(const std::string& size, const std::string& script,
                                      const Arguments& arguments) const {
    fs::create_directory(user.home() / "small");
    const std::string mount = "mount -t tmpfs -o size=" + size + " none small";
    if (command({"unshare", "-m", "sh", "-c", mount}).status != 0) return std::nullopt;
    const std::string after =
        "status=$?; cp small/* .; df -k --output=avail small | tail -1 >free_kib; exit $status";
    return command(
        Arguments{"unshare", "-m", "sh", "-c", mount + "; " + script + "; " + after, "sh"} +
        arguments);
  }

  void expect_ended_for_room(const RunResult& result) const {
    EXPECT_EQ(result.status, 1) << result;
    EXPECT_THAT(result.err, HasSubstr("the recording was ended early: the file system of"));
    const RunResult opened = user.flamehost({"report", "run.flame", "--json"});
    EXPECT_EQ(opened.status, 0) << opened;
    EXPECT_THAT(opened.out, HasSubstr(R"("code": "no-room")"));
    EXPECT_THAT(opened.err, Not(testing::ContainsRegex("breaks off|damaged")));
  }

  void put(std::string_view name, std::string_view bytes) const {
    write_file(user.home() / name, bytes);
  }
  std::string file(std::string_view name) const { return read_file(user.home() / name); }
  std::vector<std::string> names() const {
    std::vector<std::string> found;
    for (const auto& entry : fs::directory_iterator(user.home().path())) {
      if (entry.is_regular_file()) found.push_back(entry.path().filename());
    }
    std::ranges::sort(found);
    return found;
  }

  Workstation user;
  Arguments host{flamehost_path()};
};

// The parameter is true for flameagent record, and false for flamehost connect.
class Recorder : public Files, public testing::WithParamInterface<bool> {
 protected:
  Arguments recorder(const Arguments& flags, const std::string& output = "run.flame") const {
    const Arguments program =
        GetParam() ? Arguments{flameagent_path(), "record"} : host + Arguments{"connect", "local"};
    return program + Arguments{"-o", output} + flags + Arguments{"--", "sh", "-c", kSpin};
  }

  RunResult stacks(const std::string& name = "run.flame") const {
    return user.flamehost({"export", name});
  }

  void wait_for_samples() const {
    ASSERT_TRUE(eventually([&] { return !stacks().out.empty(); }));
  }

  void expect_opens_as_cut(const std::string& name) const {
    const RunResult result = stacks(name);
    EXPECT_EQ(result.status, 0) << result;
    EXPECT_THAT(result.out, HasSubstr("sh;"));
    EXPECT_THAT(result.err, HasSubstr("the recording breaks off after "));
    EXPECT_THAT(result.err, Not(HasSubstr("damaged")));
  }
};

TEST_P(Recorder, ThatIsKilledLeavesARecordingThatSaysWhereItEnds) {
  Process running(recorder({"-F", "10"}), user.options());
  wait_for_samples();
  running.signal(SIGKILL);
  running.wait();
  expect_opens_as_cut("run.flame");
}

TEST_P(Recorder, AtTheSizeLimitOfAFileSaysSoAndKeepsWhatFits) {
  const RunResult result = with_size_limit(30000, recorder({"-F", "4999", "-d", "100s"}));
  EXPECT_EQ(result.status, 1) << result;
  EXPECT_THAT(result.err, HasSubstr("cannot write run.flame: File too large; what was recorded"));
  expect_opens_as_cut("run.flame");
}

TEST_P(Recorder, EndsCleanlyBeforeTheDiskIsFull) {
  const auto result = on_disk_of(GetParam() ? "160k" : "640k", R"("$@")",
                                 recorder({"-F", "4999", "-d", "100s"}, "small/run.flame"));
  if (!result) GTEST_SKIP() << "it needs root";
  expect_ended_for_room(*result);
  EXPECT_EQ(fs::exists(user.home() / "run.html"), !GetParam());
  // The reserve is a tenth. A late reader of the rings may go a little into it.
  EXPECT_GT(std::stoi(file("free_kib")), GetParam() ? 8 : 32);
  EXPECT_GT(file("run.flame").size(), 50'000);
}

TEST_P(Recorder, EndsCleanlyWhenAnotherProgramTakesTheRoom) {
  const auto result = on_disk_of(
      "100m", R"((until [ -s small/run.flame ]; do sleep 0.1; done; fallocate -l 92m small/.other) &
                 "$@")",
      recorder({"-F", "999", "-d", "60s"}, "small/run.flame"));
  if (!result) GTEST_SKIP() << "it needs root";
  expect_ended_for_room(*result);
  EXPECT_GT(std::stoi(file("free_kib")), 6000);
}

TEST_P(Recorder, WithNoRoomStartsNothingAndMovesNothing) {
  Arguments arguments = recorder({}, "small/run.flame");
  arguments.back() = "touch started";
  const auto result = on_disk_of("4m", R"(fallocate -l 4050k small/run.flame; "$@")", arguments);
  if (!result) GTEST_SKIP() << "it needs root";
  EXPECT_EQ(result->status, 1) << *result;
  EXPECT_THAT(result->err, testing::AllOf(HasSubstr("no room to record"), HasSubstr("--force")));
  EXPECT_THAT(names(), testing::ElementsAre("free_kib", "run.flame"));
  EXPECT_EQ(file("run.flame").size(), 4050 << 10);
}

TEST_P(Recorder, SeesTheMemoryBehindAnOverlayInRam) {
  put("meminfo", "MemTotal: 30000 kB\nMemAvailable: 3000 kB\n");
  const auto result = on_disk_of("100m",
                                 R"(mkdir small/.upper small/.work lower root
         mount -t overlay -o lowerdir=lower,upperdir=small/.upper,workdir=small/.work none root &&
         mount --bind meminfo /proc/meminfo || exit 77; "$@")",
                                 recorder({"-d", "100ms"}, "root/run.flame"));
  if (!result || result->status == 77) GTEST_SKIP() << "an overlay cannot be mounted";
  EXPECT_EQ(result->status, 1) << *result;
  EXPECT_THAT(result->err, HasSubstr("seems to be in RAM, only 3000 KiB of memory is available"));
}

TEST_P(Recorder, RecordsOnALargeDiskThatIsNearlyFull) {
  const auto result = on_disk_of("100m", R"(fallocate -l 95m small/.other; "$@")",
                                 recorder({"-d", "100ms"}, "small/run.flame"));
  if (!result) GTEST_SKIP() << "it needs root";
  EXPECT_EQ(result->status, 0) << *result;
}

TEST_P(Recorder, WithForceReplacesTheRecordingThatFilledTheDisk) {
  const auto result = on_disk_of("4m", R"(yes >small/run.flame; "$@")",
                                 recorder({"--force", "-d", "100ms"}, "small/run.flame"));
  if (!result) GTEST_SKIP() << "it needs root";
  EXPECT_EQ(result->status, 0) << *result;
}

TEST_P(Recorder, ThatCannotWriteLeavesAnEarlierRecordingEvenWithForce) {
  put("run.flame", "the earlier one");
  const RunResult result = with_size_limit(0, recorder({"--force", "-d", "1s"}));
  EXPECT_EQ(result.status, 1) << result;
  EXPECT_THAT(names(), testing::ElementsAre("run.flame"));
  EXPECT_EQ(file("run.flame"), "the earlier one");
}

TEST_P(Recorder, LeavesAloneARecordingThatIsStillBeingWritten) {
  Process first(recorder({}), user.options());
  wait_for_samples();
  const RunResult second = command(recorder({"--force", "-d", "1s"}));
  EXPECT_EQ(second.status, 1) << second;
  EXPECT_THAT(second.err, HasSubstr("another run is writing it"));
  first.signal(SIGINT);
  EXPECT_EQ(first.wait().status, 0);
  EXPECT_THAT(stacks().err, Not(HasSubstr("breaks off")));
}

TEST_P(Recorder, WritesThroughNoLinkAndKeepsAnEarlierPage) {
  fs::create_symlink("elsewhere", user.home() / "run.flame");
  put("run.html", "the earlier page");
  const RunResult result = command(recorder({"-d", "100ms"}));
  EXPECT_EQ(result.status, 0) << result;
  EXPECT_FALSE(fs::exists(user.home() / "elsewhere"));
  EXPECT_EQ(fs::status(user.home() / "run.flame").permissions(), fs::perms{0600});
  EXPECT_EQ(file(GetParam() ? "run.html" : "run.html.old"), "the earlier page");
}

INSTANTIATE_TEST_SUITE_P(AgentOrHost, Recorder, testing::Bool());

TEST_F(Files, ARecordingOnRedirectedOutputEndsBeforeTheDiskIsFull) {
  const auto result = on_disk_of("96k", R"("$@" >small/run.flame)",
                                 {flameagent_path(), "record", "-o", "/dev/stdout", "-F", "199",
                                  "--", stripped_workloads() + "/wander", "100"});
  if (!result) GTEST_SKIP() << "it needs root";
  expect_ended_for_room(*result);
}

TEST_F(Files, ABinaryThatDoesNotFitIsLeftOutAndTheRecordingGoesOn) {
  const auto result = on_disk_of("1m", R"("$@")",
                                 {flameagent_path(), "record", "-o", "small/run.flame", "-d",
                                  "500ms", "--embed-binaries", "--", "sh", "-c", kSpin});
  if (!result) GTEST_SKIP() << "it needs root";
  EXPECT_EQ(result->status, 0) << *result;
  EXPECT_THAT(user.flamehost({"report", "run.flame", "--all-warnings"}).err,
              testing::ContainsRegex("no room for [^ ]*libc.so.6 in the recording"));
}

TEST_F(Files, TheWaitsOfATargetThatHangsKeepTheClockGoing) {
  Process running(
      {flameagent_path(), "record", "-o", "run.flame", "--off-cpu", "--", "sleep", "600"},
      user.options());
  const auto says = [&] { return user.flamehost({"export", "run.flame"}).err; };
  for (int tries = 0; !testing::Value(says(), testing::ContainsRegex("off after [1-9]")); ++tries) {
    ASSERT_LT(tries, 100) << says();
    std::this_thread::sleep_for(std::chrono::milliseconds(500));
  }
}

TEST_F(Files, ARecordingOnRedirectedOutputIsPrivate) {
  const Arguments record = {flameagent_path(), "record", "-o", "/dev/stdout", "--", "true"};
  ASSERT_EQ(in_shell(R"(umask 022; "$@" >run.flame)", record).status, 0);
  EXPECT_EQ(fs::status(user.home() / "run.flame").permissions(), fs::perms{0600});
}

TEST_F(Files, ARealRecordingOutlivesItsFirstBlock) {
  Process running({flameagent_path(), "record", "-o", "run.flame", "-F", "999", "--unwind", "board",
                   "--", "sh", "-c", "while :; do sleep 0.1; done"},
                  user.options());
  running.wait_for_line("recording to");
  const auto has_late_samples = [&] {
    return !user.flamehost({"export", "run.flame", "--time", "10.5,"}).out.empty();
  };
  std::this_thread::sleep_for(std::chrono::seconds(10));  // The first chunk.
  for (int tries = 0; !has_late_samples(); ++tries) {
    ASSERT_LT(tries, 100);
    std::this_thread::sleep_for(std::chrono::seconds(1));
  }
  running.signal(SIGINT);
  ASSERT_EQ(running.wait().status, 0);

  put("zeroed.flame", file("run.flame").replace(0, 4096, 4096, '\0'));
  const RunResult zeroed = user.flamehost({"export", "zeroed.flame", "--time", "10.5,"});
  EXPECT_EQ(zeroed.status, 0) << zeroed;
  EXPECT_EQ(by_plain_names(zeroed.out),
            by_plain_names(user.flamehost({"export", "run.flame", "--time", "10.5,"}).out));
  EXPECT_THAT(zeroed.err, HasSubstr("its samples from 0.0 s to "));
}

TEST_F(Files, BenchResultsThatDoNotFitAreStillPrinted) {
  const Arguments flags = {"--quick", "--probes", "dhrystone", "-o"};
  const Arguments bench = Arguments{flameagent_path(), "bench"} + flags + Arguments{"a.bench"};
  const RunResult cut = with_size_limit(100, bench);
  EXPECT_EQ(cut.status, 1) << cut;
  EXPECT_THAT(cut.err, testing::AllOf(HasSubstr("a.bench is incomplete"), HasSubstr("dmips")));

  const RunResult unprinted = in_shell(R"("$@" >/dev/full)", bench);
  EXPECT_EQ(unprinted.status, 1) << unprinted;
  EXPECT_EQ(user.flamehost({"compare", "a.bench"}).status, 0);
}

TEST_F(Files, AReaderThatLeavesDoesNotCostAStressRun) {
  in_shell(R"("$@" 2>&1 | true)",
           host + Arguments{"stress", "local", "--loads", "cpu", "-d", "1s", "-o", "run.html"});
  EXPECT_THAT(names(), testing::UnorderedElementsAre("run.csv", "run.html"));
}

class Views : public Files {
 protected:
  Views() {
    put("a.folded", "main;work 3\nmain;rest 1\n");
    put("dhrystone.txt", "Dhrystones per Second: 1000000.0\n");
  }

  std::vector<Arguments> writers = {{"flame", "a.folded"},
                                    {"diff", "a.folded", "a.folded"},
                                    {"compare", "dhrystone.txt"},
                                    {"export", "a.folded"}};

  static std::string output_of_writer(const Arguments& writer) {
    return writer[0] == "export" ? "out.txt" : "out.html";
  }
};

TEST_F(Views, ThatDoNotFitLeaveTheEarlierFileAndNoOther) {
  for (const Arguments& writer : writers) {
    const std::string output = output_of_writer(writer);
    put(output, "the earlier one");
    const auto before = names();
    const RunResult result = with_size_limit(10, host + writer + Arguments{"-o", output});
    EXPECT_EQ(result.status, 1) << result;
    EXPECT_THAT(result.err, HasSubstr("cannot write " + output + ": File too large"));
    EXPECT_EQ(file(output), "the earlier one");
    EXPECT_EQ(names(), before);
  }
}

TEST_F(Views, AreNeverWrittenOverMeasurementsUnderAnyName) {
  for (const std::string& kept : {wire::preamble(), std::string("PERFILE2")}) {
    put("kept", kept);
    for (const Arguments& writer : writers) {
      const std::string output = output_of_writer(writer);
      fs::remove(user.home() / output);
      fs::create_symlink("kept", user.home() / output);
      EXPECT_EQ(user.flamehost(writer + Arguments{"-o", output}).status, 2) << writer[0];
      EXPECT_EQ(file("kept"), kept);
    }
  }
  put("b.flame.gz", "\x1f\x8b packed, and so without its magic");
  EXPECT_EQ(user.flamehost({"export", "a.folded", "-o", "b.flame.gz"}).status, 2);
  EXPECT_EQ(in_shell(R"("$@" export - -o a.folded <a.folded)", host).status, 2);
}

TEST_F(Views, ReplaceAnEarlierViewWhateverItsName) {
  put("stacks.flame", "main;earlier 1\n");
  EXPECT_EQ(user.flamehost({"export", "a.folded", "-o", "stacks.flame"}).status, 0);
  EXPECT_EQ(file("stacks.flame"), "main;rest 1\nmain;work 3\n");
}

TEST_F(Views, OnFullStandardOutputFailAndSayWhy) {
  for (const Arguments& printer : std::vector<Arguments>{{"report", "a.folded"},
                                                         {"export", "a.folded"},
                                                         {"diff", "a.folded", "a.folded"},
                                                         {"compare", "dhrystone.txt"},
                                                         {"info", "local"},
                                                         {"list", "local"},
                                                         {"--help"}}) {
    const RunResult result = in_shell(R"("$@" >/dev/full)", host + printer);
    EXPECT_EQ(result.status, 1) << printer[0] << result;
    EXPECT_THAT(result.err, HasSubstr("standard output: No space left")) << printer[0];
  }
}

TEST_F(Views, AddToAFileThatTheShellHasOpened) {
  put("log", "earlier\n");
  ASSERT_EQ(in_shell(R"("$@" export a.folded -o /dev/stdout >>log)", host).status, 0);
  EXPECT_EQ(file("log"), "earlier\nmain;rest 1\nmain;work 3\n");
}

TEST_F(Files, ANewerFormatIsRefusedWithBothVersions) {
  std::string newer = wire::preamble() + "and more";
  newer[wire::kMagic.size()] = 99;
  put("newer", newer);
  for (const Arguments& reader :
       std::vector<Arguments>{{"report", "newer"}, {"compare", "newer"}, {"info", "newer"}}) {
    const RunResult result = user.flamehost(reader);
    EXPECT_EQ(result.status, 1) << result;
    EXPECT_THAT(result.err, HasSubstr("version 99, and this release knows versions up to 2"));
  }
}

class Bomb : public Files {
 protected:
  Bomb() {
    wire::Batch batch;
    wire::Header& header = *batch.add_records()->mutable_header();
    header.add_events();
    header.set_unwind(wire::UNWIND_BOARD);
    batch.add_records()->mutable_mapping()->set_length(UINT32_MAX);
    add(batch.SerializeAsString());
  }

  void add(const std::string& batch, int times = 1) {
    for (int count = 0; count < times; ++count) bytes += encoder.encode(batch);
  }
  void add_records(int records, const std::function<void(wire::Record&, int)>& fill) {
    wire::Batch batch;
    for (int number = 0; number < records; ++number) fill(*batch.add_records(), number);
    add(batch.SerializeAsString());
  }

  void expect_refusal(const std::string& limit) const {
    put("bomb.flame", bytes);
    // Not --as, which counts what threads only reserve.
    const RunResult result = command(Arguments{"prlimit", "--data=1000000000", "--cpu=60"} + host +
                                     Arguments{"report", "bomb.flame"});
    EXPECT_EQ(result.status, 1) << result;
    EXPECT_THAT(result.err, testing::AllOf(HasSubstr("exceeds the limit of"), HasSubstr(limit)));
  }

  wire::DataPacketEncoder encoder;
  std::string bytes = wire::preamble();
};

TEST_F(Bomb, OfOnePacketIsRefused) {
  add(std::string(wire::kMaxMessageBytes + 1, '\0'));
  expect_refusal("once decompressed");
}

TEST_F(Bomb, OfManyPacketsIsRefused) {
  // One unknown field of 8 MiB.
  const std::string packet =
      wire::DataPacketEncoder().encode("\xA2\x06\x80\x80\x80\x04" + std::string(8 << 20, '\0'));
  for (int count = 0; count < 10'000; ++count) bytes += packet;
  expect_refusal("decompressed bytes");
}

TEST_F(Bomb, OfSamplesIsRefused) {
  wire::Batch batch;
  for (int count = 0; count < 50'000; ++count) batch.add_records()->mutable_sample();
  add(batch.SerializeAsString(), 2000);
  expect_refusal("for its size");
}

TEST_F(Bomb, OfDeepStacksIsRefused) {
  wire::StackEncoder stacks;
  wire::BoardStack stack{.frames =
                             std::vector(wire::BoardStack::kMaxFrames, wire::board_frame(8, true))};
  for (uint64_t root = 1; root < 5000; root += 100) {
    add_records(100, [&](wire::Record& record, int number) {
      stack.frames.back() = wire::board_frame(root + number, true);
      const std::vector<uint64_t>& numbers = stacks.encode(stack);
      record.mutable_sample()->mutable_unwound_stack()->Add(numbers.begin(), numbers.end());
    });
  }
  expect_refusal("bytes of memory");
}

}  // namespace
}  // namespace flame::test
