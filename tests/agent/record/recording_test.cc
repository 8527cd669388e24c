// The real agent on real processes, over --stdio and into a file.

#include <gmock/gmock.h>
#include <sys/stat.h>

#include <csignal>
#include <set>

#include "tests/agent/support/fake_host.h"
#include "tests/support/programs.h"

namespace flame::test {
namespace {

using testing::AllOf;
using testing::HasSubstr;
using testing::Not;

std::string workload(const std::string& name) {
  return stripped_workloads() + "/" + name;
}

std::string proc_file(pid_t pid, const std::string& name) {
  return "/proc/" + std::to_string(pid) + "/" + name;
}

void await_exec(const Process& process, const std::string& program) {
  while (!std::filesystem::equivalent(proc_file(process.pid(), "exe"), program)) ::usleep(1000);
}

size_t thread_count(const Transcript& heard) {
  std::set<uint32_t> tids;
  for (const wire::Sample& sample : heard.samples) tids.insert(sample.tid());
  return tids.size();
}

TEST(Recording, EverySampleOfAForkingCommandFollowsItsMapping) {
  FakeHost host;
  host.start({.command = {workload("family")}, .frequency = "999"});
  Transcript& heard = host.heard;
  host.read_until([&] { return heard.samples_in["family-child"] > 50 && thread_count(heard) > 3; });
  host.stop();
  EXPECT_EQ(host.finish().end().reason(), wire::End::REASON_STOPPED);
  EXPECT_EQ(heard.header().events(0).frequency_hz(), 999U);
  EXPECT_GT(heard.samples_in["family"], 0U);
  EXPECT_EQ(heard.samples_in["?"], 0U);
  EXPECT_EQ(heard.binary("family").build_id().size(), 20U);
  EXPECT_THAT(heard.contents[heard.binary("[vdso]").id()], testing::StartsWith("\177ELF"));
}

TEST(Recording, FollowsExistingAndLaterThreadsOfARunningProcess) {
  Process target({workload("threads")});
  await_exec(target, workload("threads"));
  FakeHost host;
  host.start({.pids = {std::to_string(target.pid())}, .frequency = "999"});
  host.read_until([&] { return thread_count(host.heard) >= 4; });
  target.signal(SIGKILL);
  EXPECT_EQ(host.finish().end().reason(), wire::End::REASON_TARGET_EXITED);
  EXPECT_EQ(host.heard.samples_in["?"], 0U);
  EXPECT_THAT(host.heard.header().target(), HasSubstr("(threads)"));
}

TEST(Recording, FindsALongNameAndServesItsDeletedBinary) {
  const TempDir directory;
  const std::string name = "a-long-program-name-" + std::to_string(::getpid());
  std::filesystem::copy(workload("threads"), directory / name);
  Process target({directory / name});
  await_exec(target, directory / name);
  FakeHost host;
  EXPECT_THAT(host.record({.name = name + "x", .duration = "1ms"}).header().target(),
              HasSubstr("a-long-program-"));
  EXPECT_THAT(host.record({.name = "a-lonk" + name.substr(6)}).failure,
              HasSubstr("similar names: " + name));

  const uint32_t id = host.record({.name = name, .duration = "100ms"}).binary(name).id();
  EXPECT_EQ(host.heard.end().reason(), wire::End::REASON_DURATION);
  std::filesystem::remove(directory / name);
  EXPECT_TRUE(host.fetch(id).data() == read_file(workload("threads")));
  const wire::Binary libc = host.heard.binary("libc.so.6");
  EXPECT_TRUE(host.fetch(libc.id()).data() == read_file(libc.path()));
  EXPECT_THAT(host.fetch(9999).error(), HasSubstr("not announced"));
}

TEST(Recording, SendsTheKernelSymbolsThatWereHitAndNoOthers) {
  FakeHost host;
  host.start({.command = {workload("in-kernel")}, .frequency = "999"});
  host.read_until([&] { return host.heard.samples.size() > 200; });
  host.stop();
  const Transcript& heard = host.finish();
  if (!heard.header().has_kernel_stacks() || heard.notices.contains("no-kernel-symbols")) {
    GTEST_SKIP() << "this user may not see the kernel";
  }
  std::set<std::string> names;
  for (const wire::Record& record : heard.records) names.insert(record.kernel_symbol().name());
  EXPECT_TRUE(names.contains("vfs_read"));
  EXPECT_LT(names.size(), 1000U);
}

TEST(Recording, TheWholeSystemIncludesProcessesAlreadyRunning) {
  Process target({workload("threads")});
  await_exec(target, workload("threads"));
  FakeHost host;
  host.start({.frequency = "499"});
  host.read_until(
      [&] { return host.heard.samples_in["threads"] > 9 || !host.heard.failure.empty(); });
  if (::geteuid() != 0 && !host.heard.failure.empty()) GTEST_SKIP() << host.heard.failure;
  host.stop();
  EXPECT_EQ(host.finish().header().target(), "the whole system");
}

TEST(Recording, FramePointerModeSendsAChainAndAShortStack) {
  FakeHost host;
  host.start({.command = {workload("threads")},
              .events = {"cpu-clock:u"},
              .period = "1000000",
              .call_graph = "fp"});
  host.read_until([&] { return host.heard.samples.size() > 20; });
  const wire::Sample& sample = host.heard.samples.back();
  EXPECT_EQ(host.heard.header().events(0).name(), "cpu-clock:u");
  EXPECT_GT(sample.user_chain_size(), 0);
  EXPECT_EQ(sample.stack().size(), 512U);
  EXPECT_EQ(sample.period(), 0U);
}

TEST(Recording, CountsWhatAFullRingLostEvenAtTheVeryEnd) {
  FakeHost host;
  // The command pauses the agent, and runs far longer than its ring lasts.
  const std::string script =
      "kill -STOP $0; i=0; while [ $i -lt 99999 ]; do i=$((i+1)); done; kill -CONT $0";
  Transcript& heard = host.record(
      {.command = {"sh", "-c", "sleep 0.2; " + script, std::to_string(host.agent_pid())},
       .frequency = "999",
       .ring_pages = "32"});
  EXPECT_TRUE(heard.lost[wire::Lost::CAUSE_RING_FULL] > 0 ||
              heard.notices.contains("uncounted-loss"));
}

TEST(Recording, AFullRingCostsSamplesButNoMappings) {
  FakeHost host;
  // With the agent paused, the first program fills the rings and the second then loads a library.
  const std::string script = "sleep 0.2; kill -STOP $0; " + workload("threads") + " 0.5; " +
                             workload("shares") + " 0.01; kill -CONT $0";
  Transcript& heard =
      host.record({.command = {"sh", "-c", script, std::to_string(host.agent_pid())},
                   .frequency = "999",
                   .ring_pages = "32"});
  EXPECT_TRUE(heard.lost[wire::Lost::CAUSE_RING_FULL] > 0 ||
              heard.notices.contains("uncounted-loss"));
  EXPECT_NO_THROW(heard.binary("libplugin.so"));
}

TEST(Recording, ACommandInheritsNothingAndItsStatusIsKept) {
  FakeHost host;
  const Transcript& heard = host.record(
      {.command = {"sh", "-c", "ls -m /proc/self/fd; readlink /proc/$$/fd/0; env >&2; exit 7"}});
  EXPECT_THAT(heard.command_output, AllOf(testing::StartsWith("0, 1, 2, 3\n/dev/null\n"),
                                          HasSubstr("PATH="), Not(HasSubstr("must-not-leak"))));
  EXPECT_EQ(heard.end().exit_code(), 7U);
  // Signals 32 and 33 are glibc's own: make leaves them ignored, and glibc lets nobody reset them.
  EXPECT_THAT(host.record({.command = {"cat", "/proc/self/status"}}).command_output,
              AllOf(HasSubstr("SigBlk:\t0000000000000000"),
                    testing::ContainsRegex("SigIgn:\t0{7}[01][08]0{7}")));
}

TEST(Recording, ACommandAndItsChildrenEndWhenTheHostGoes) {
  FakeHost host;
  host.start({.command = {"sh", "-c", "trap '' TERM; sleep 600 & echo $!; wait"}});
  host.read_until([&] { return host.heard.command_output.ends_with('\n'); });
  const std::string stat = proc_file(std::stoi(host.heard.command_output), "stat");
  const auto is_alive = [&] { return run({"grep", "-q", ") [RS] ", stat}).status == 0; };
  ASSERT_TRUE(is_alive());
  EXPECT_EQ(host.hang_up(), 0);
  for (int tries = 0; tries < 1000 && is_alive(); ++tries) ::usleep(10'000);
  EXPECT_FALSE(is_alive());
}

TEST(Recording, ARefusalNamesItsCauseAndLeavesTheConnectionUsable) {
  FakeHost host;
  EXPECT_THAT(host.record({.command = {"/no/such/program"}}).failure, HasSubstr("No such file"));
  EXPECT_THAT(host.record({.pids = {"4194303"}}).failure, HasSubstr("no process 4194303"));
  EXPECT_TRUE(host.heard.records.empty());

  host.start({.command = {"sleep", "600"}});
  host.read_until([&] { return !host.heard.records.empty(); });
  FakeHost other;
  for (const auto& task :
       std::filesystem::directory_iterator(proc_file(host.agent_pid(), "task"))) {
    const std::string tid = task.path().filename();
    if (tid == std::to_string(host.agent_pid())) continue;
    EXPECT_THAT(other.record({.pids = {tid}}).failure, HasSubstr("is a thread of process"));
  }
  EXPECT_FALSE(other.heard.failure.empty());
  host.send({});
  EXPECT_THAT(host.finish().failure, HasSubstr("does not know this request"));
}

TEST(Recording, ASleepingTargetGetsProgressAndAnExplanation) {
  FakeHost host;
  host.start({.command = {"sleep", "600"}, .events = {"alignment-faults"}});
  host.read_until([&] { return host.heard.replies.back().has_progress(); });
  host.stop();
  EXPECT_TRUE(host.finish().notices.contains("no-samples"));
}

TEST(RecordCommand, EmbedsEachBinaryAheadOfItsSamplesInAPrivateFile) {
  const TempDir directory;
  const RunResult result = run({flameagent_path(), "record", "-g", "-F", "999", "--embed-binaries",
                                "-o", directory / "a.flame", "--", workload("shares"), "0.5"});
  ASSERT_EQ(result.status, 0) << result;
  Transcript heard(read_file(directory / "a.flame"));
  EXPECT_TRUE(heard.ended());
  EXPECT_GT(heard.samples_in["shares"], 0U);
  EXPECT_EQ(heard.samples_before_content, 0U);
  EXPECT_TRUE(heard.contents[heard.binary("shares").id()] == read_file(workload("shares")));
  EXPECT_EQ(std::filesystem::status(directory / "a.flame").permissions(),
            std::filesystem::perms{0600});
}

TEST(RecordCommand, NeverLosesAnEarlierFileOrLeavesAnEmptyOne) {
  const TempDir directory;
  const auto record = [&](Arguments more) {
    more.insert(more.begin(), {flameagent_path(), "record", "-o", directory / "a.flame"});
    return run(more);
  };
  EXPECT_EQ(record({"/no/such/program"}).status, 1);
  EXPECT_TRUE(std::filesystem::is_empty(directory.path()));
  write_file(directory / "a.flame", "earlier");
  EXPECT_EQ(record({"--force", "/no/such/program"}).status, 1);
  EXPECT_EQ(read_file(directory / "a.flame"), "earlier");
  EXPECT_THAT(record({"true"}).err, HasSubstr("a.flame.old"));
  EXPECT_EQ(record({"--force", "echo", "hello"}).out, "hello\n");
  EXPECT_EQ(read_file(directory / "a.flame.old"), "earlier");
  EXPECT_FALSE(std::filesystem::exists(directory / "a.flame.old-2"));
  EXPECT_TRUE(Transcript(read_file(directory / "a.flame")).ended());
}

TEST(RecordCommand, RedirectedStandardOutputGetsTheRecordingAlone) {
  const TempDir directory;
  // A stand-in for /dev/stdout, which a failure here would destroy.
  std::filesystem::create_symlink("/proc/self/fd/1", directory / "stdout");
  const RunResult result = run({"sh", "-c", R"("$0" record -o "$1" -- echo hello >"$2")",
                                flameagent_path(), directory / "stdout", directory / "a.flame"});
  ASSERT_EQ(result.status, 0) << result;
  EXPECT_THAT(result.err, HasSubstr("hello\n"));
  EXPECT_TRUE(std::filesystem::is_symlink(directory / "stdout"));
  EXPECT_TRUE(Transcript(read_file(directory / "a.flame")).ended());
}

TEST(RecordCommand, NohupCoversTheCommandToo) {
  const TempDir directory;
  const RunResult result = run({"nohup", flameagent_path(), "record", "-o", directory / "a.flame",
                                "sh", "-c", "kill -HUP $$; echo survived"});
  EXPECT_EQ(result.out, "survived\n") << result;
}

TEST(RecordCommand, CtrlCEndsItCleanlyUnderADatedName) {
  const TempDir directory;
  Process agent({flameagent_path(), "record", "sleep", "600"}, {.directory = directory.path()});
  agent.wait_for_line("recording to flame-");
  agent.signal(SIGINT);
  EXPECT_EQ(agent.wait().status, 0);
  const Transcript heard(read_file(std::filesystem::directory_iterator(directory.path())->path()));
  EXPECT_TRUE(heard.ended());
}

}  // namespace
}  // namespace flame::test
