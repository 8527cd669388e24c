// Targets that exit, change and multiply give right results or a clear message.

#include <gtest/gtest.h>
#include <sys/stat.h>
#include <sys/statvfs.h>

#include <algorithm>
#include <csignal>

#include "agent/target/target.h"
#include "common/base/elf_identity.h"
#include "tests/agent/support/fake_host.h"
#include "tests/faults/processes.h"
#include "tests/support/errors.h"
#include "tests/support/folded.h"

namespace flame::test {
namespace {

namespace fs = std::filesystem;

testing::AssertionResult mentions(const std::string& text, std::string_view part) {
  if (text.find(part) != std::string::npos) return testing::AssertionSuccess();
  return testing::AssertionFailure() << "no '" << part << "' in: " << text;
}

class Targets : public testing::Test {
 protected:
  std::string start(const Arguments& command) {
    target_.emplace(command);
    target_->wait_for_line("ready");
    return std::to_string(target_->pid());
  }

  // `wrapper` starts the agent.
  RunResult record(const Arguments& flags, Arguments wrapper = {}) const {
    wrapper.insert(wrapper.end(), {flameagent_path(), "record", "-F", "999", "-fo", "run.flame"});
    wrapper.insert(wrapper.end(), flags.begin(), flags.end());
    return run(wrapper, user_.options());
  }

  Transcript recording() const { return Transcript(read_file(user_.home() / "run.flame")); }

  FoldedStacks stacks() const {
    return FoldedStacks(
        user_.flamehost({"export", "run.flame", "-f", "folded", "-s", unstripped_workloads()}).out);
  }

  void expect_busy_work(const RunResult& result) const {
    ASSERT_EQ(result.status, 0) << result;
    EXPECT_EQ(recording().end().reason(), wire::End::REASON_DURATION);
    EXPECT_GT(stacks().percent("busy_work"), 80) << stacks();
  }

  Workstation user_;
  std::optional<Process> target_;
};

TEST_F(Targets, OneThatHasExitedOrIsAZombieIsRefused) {
  const std::string pid = start({workload("awkward"), "threads", "0"});
  wire::StartRecording request;
  request.add_pids(target_->pid());
  const agent::target::Target found(request);
  target_->signal(SIGKILL);
  ASSERT_TRUE(eventually([&] { return state_of(target_->pid()) == 'Z'; }));
  EXPECT_TRUE(mentions(error_of([&] { found.require_running(); }), "(awkward) exited before"));
  EXPECT_TRUE(found.pids().empty());
  EXPECT_TRUE(mentions(record({"-p", pid}).err, "has already exited"));
  EXPECT_TRUE(mentions(user_.flamehost({"stat", "local", "-p", pid}).err, "has already exited"));
  target_->wait();
  EXPECT_TRUE(mentions(record({"-p", pid}).err, "there is no process"));
}

TEST_F(Targets, OneWhoseFirstThreadHasGoneIsProfiled) {
  expect_busy_work(record({"-d", "700ms", "-p", start({workload("awkward"), "headless"})}));
}

TEST_F(Targets, OneWhoseBinaryIsDeletedOrReplacedKeepsItsNames) {
  if (::geteuid() != 0) GTEST_SKIP() << "only root can reach a deleted file";
  const std::string program = user_.home() / "program";
  fs::copy(workload("awkward"), program);
  const std::string pid = start({program, "threads", "0"});
  fs::remove(program);
  expect_busy_work(record({"-d", "500ms", "-p", pid}));
  fs::copy(workload("threads"), program);
  expect_busy_work(record({"-d", "500ms", "-p", pid}));
}

// The agent is paused while the pid changes hands, so that it cannot see the gap.
constexpr char kReuse[] = R"sh(
  "$1/awkward" threads 0 >/dev/null & first=$!
  "$0" record -F 999 -fo run.flame $(echo $2 | sed s/PID/$first/) & agent=$!
  until [ -s run.flame ] || ! kill -0 $agent; do sleep 0.05; done
  sleep 0.3; kill -STOP $agent; kill -KILL $first; wait $first
  echo $((first - 1)) >/proc/sys/kernel/ns_last_pid
  "$1/threads" & [ $! = $first ] || exit 9
  kill -CONT $agent; sleep 0.7
  [ "$2" != -a ] || kill -INT $agent
  wait $agent)sh";

TEST_F(Targets, AProcessThatIsGivenAnOldPidIsNotTakenForTheOldOne) {
  const auto in_namespace = [&](const std::string& script, const std::string& flags) {
    return run({"unshare", "--pid", "--kill-child", "--mount-proc", "sh", "-c", script,
                flameagent_path(), stripped_workloads(), flags},
               user_.options());
  };
  if (in_namespace("echo 9 >/proc/sys/kernel/ns_last_pid", "").status != 0) {
    GTEST_SKIP() << "needs a pid namespace";
  }
  ASSERT_EQ(in_namespace(kReuse, "-p PID").status, 0);
  EXPECT_EQ(recording().end().reason(), wire::End::REASON_TARGET_EXITED);
  EXPECT_EQ(stacks().percent("awkward"), 100) << stacks();

  fs::remove(user_.home() / "run.flame");
  ASSERT_EQ(in_namespace(kReuse, "-a").status, 0);
  const FoldedStacks both = stacks();
  EXPECT_GT(both.with("awkward").percent("busy_work;spin"), 50) << both;
  EXPECT_GT(both.with("threads").percent("*_thread;spin"), 50) << both;
  EXPECT_EQ(both.with("threads;...;busy_work").total(), 0U) << both;
}

// Root could raise even the hard limit.
Arguments with_descriptors(const std::string& soft_and_hard) {
  Arguments wrapper = {"prlimit", "--nofile=" + soft_and_hard};
  if (::geteuid() == 0) wrapper.insert(wrapper.end(), {"setpriv", "--bounding-set=-sys_resource"});
  return wrapper;
}

TEST_F(Targets, AThousandThreadsPassASoftLimitAndAreRefusedAtAHardOne) {
  const std::string pid = start({workload("awkward"), "threads", "1000"});
  // Root samples each CPU, which takes no descriptor for a thread. Faults do take them.
  if (::geteuid() == 0) {
    expect_busy_work(record({"-d", "700ms", "-p", pid}, with_descriptors("1024:1024")));
    fs::remove(user_.home() / "run.flame");
  }
  const RunResult refused = record({"-e", "page-faults", "-p", pid}, with_descriptors("1024:1024"));
  EXPECT_EQ(refused.status, 1);
  EXPECT_TRUE(mentions(refused.err, "the limit is 1024; raise it with `ulimit -n`"));
  EXPECT_FALSE(fs::exists(user_.home() / "run.flame"));
  Arguments counting = with_descriptors("1024:1024");
  counting.insert(counting.end(), {flamehost_path(), "stat", "local", "-p", pid});
  EXPECT_TRUE(mentions(run(counting, user_.options()).err, "the limit is 1024"));

  const long needed = 2100 * ::sysconf(_SC_NPROCESSORS_CONF);
  if (std::stol(output_of({"sh", "-c", "ulimit -Hn"})) < needed) GTEST_SKIP() << "too many CPUs";
  expect_busy_work(
      record({"-e", "cpu-clock,faults", "-d", "700ms", "-p", pid}, with_descriptors("256:")));
}

TEST_F(Targets, TheLowestLimitThatIsNotRefusedGivesARightProfile) {
  const std::string pid = start({workload("awkward"), "threads", "20"});
  const auto record_within = [&](long limit, const char* duration) {
    return record({"-e", "cpu-clock:u,faults:u", "-d", duration, "-p", pid},
                  with_descriptors(std::to_string(limit)));
  };
  long refused = 16;
  long accepted = 100 + 100 * ::sysconf(_SC_NPROCESSORS_CONF);
  while (refused + 1 < accepted) {
    const long limit = (refused + accepted) / 2;
    const RunResult result = record_within(limit, "1ms");
    (result.status == 0 ? accepted : refused) = limit;
    EXPECT_TRUE(result.status == 0 || mentions(result.err, "out of file descriptors")) << result;
  }
  expect_busy_work(record_within(accepted, "700ms"));
}

TEST_F(Targets, AForkStormIsFollowedToTheLastChild) {
  const RunResult result = record({"-m", "2048", "--", workload("awkward"), "storm", "2000"});
  ASSERT_EQ(result.status, 0) << result;
  EXPECT_EQ(std::ranges::count_if(recording().records, &wire::Record::has_fork), 2000);
  EXPECT_GT(stacks().with("busy_work;spin").total(), 0U);
}

TEST_F(Targets, TheKernelLetsGoOfASetUserIdProgramAndTheAgentSaysSo) {
  const std::string program = user_.home() / "privileged";
  fs::copy(workload("threads"), program);
  struct statvfs system {};
  ::statvfs(program.c_str(), &system);
  if (::chown(program.c_str(), 65534, -1) != 0 || (system.f_flag & ST_NOSUID) != 0 ||
      mentions(proc_text(::getpid(), "status"), "NoNewPrivs:\t1")) {
    GTEST_SKIP() << "cannot make a set-user-ID program";
  }
  EXPECT_FALSE(mentions(record({"--", program, "0"}).err, "stopped measuring"));
  ::chmod(program.c_str(), 04755);
  EXPECT_TRUE(
      mentions(record({"-e", "faults", "--", program, "0"}).err, "as it started privileged"));

  // Each CPU's clock goes on.
  ASSERT_EQ(record({"--", program, "0.2"}).status, 0);
  EXPECT_GT(stacks().with("spin").total(), 0U) << stacks();
  const Transcript heard = recording();
  const auto exec = std::ranges::find_if(heard.records, [](const wire::Record& record) {
    return record.thread_name().exec() && record.thread_name().name() == "privileged";
  });
  ASSERT_NE(exec, heard.records.end());
  const auto is_its_exit = [&](const wire::Record& record) {
    return record.exit().tid() == exec->thread_name().pid();
  };
  EXPECT_EQ(std::ranges::count_if(heard.records, is_its_exit), 1);
}

TEST_F(Targets, AShiftedClockIsRefused) {
  const Arguments shifted = {"unshare", "--time", "--fork", "--monotonic=-1"};
  const RunResult result = record({"--", "true"}, shifted);
  if (result.err.starts_with("unshare")) GTEST_SKIP() << "needs a time namespace";
  EXPECT_TRUE(mentions(result.err, "time namespace"));
}

// The agent records this process, and so the programs that a test runs.
class WhileRecording : public testing::Test {
 protected:
  void SetUp() override {
    host_.start({.pids = {std::to_string(::getpid())}, .ring_pages = "64"});
    host_.read_until([&] { return !host_.heard.records.empty(); });
  }
  void TearDown() override { ::kill(host_.agent_pid(), SIGCONT); }

  void pause_agent() const {
    ::kill(host_.agent_pid(), SIGSTOP);
    ASSERT_TRUE(eventually([&] { return state_of(host_.agent_pid()) == 'T'; }));
  }

  const Transcript& finish() {
    ::kill(host_.agent_pid(), SIGCONT);
    host_.stop();
    return host_.finish();
  }

  FakeHost host_;
};

TEST_F(WhileRecording, AForkStormThatOutrunsTheAgentIsReported) {
  pause_agent();
  output_of({workload("awkward"), "storm", "2000"});
  EXPECT_TRUE(finish().notices.contains("mappings-lost"));
}

enum class Way { kRenamedOver, kRewritten, kDeletedAndMadeAgain };

// Both builds have one size and one time, as after a reproducible build and `cp -p`.
class Replacement : public WhileRecording, public testing::WithParamInterface<Way> {
 protected:
  // Returns the build id.
  std::string install_and_run(const std::string& name) const {
    std::string image = read_file(workload(name));
    image.resize(64 << 10);
    const std::string path = GetParam() == Way::kRenamedOver ? program_ + ".new" : program_;
    if (GetParam() == Way::kDeletedAndMadeAgain) fs::remove(program_);
    write_file(path, image);
    fs::permissions(path, fs::perms::owner_all);
    fs::last_write_time(path, built_);
    fs::rename(path, program_);
    output_of({program_, "0"});
    ::usleep(30'000);  // A file's times move once a tick.
    return base::read_elf_identity(base::read_from_memory(image))
        .value_or(base::ElfIdentity{})
        .build_id;
  }

  // One for each run, and empty where the agent says that it does not know.
  std::vector<std::string> build_ids(const Transcript& heard) const {
    std::vector<std::string> ids;
    for (const wire::Record& record : heard.records) {
      const auto binary = heard.binaries.find(record.mapping().binary_id());
      if (binary == heard.binaries.end() || binary->second.path() != program_) continue;
      ids.push_back(binary->second.build_id());
      EXPECT_NE(ids.back().empty(), binary->second.unreadable_reason().empty());
    }
    return ids;
  }

  TempDir directory_;
  std::string program_ = directory_ / "program";
  fs::file_time_type built_ = fs::last_write_time(directory_.path()) - std::chrono::hours(1);
};

TEST_P(Replacement, AfterTheAgentHasSeenTheFirstGivesEachRunItsOwnBuild) {
  const std::string first = install_and_run("threads");
  host_.read_until([&] { return !build_ids(host_.heard).empty(); });
  const std::string second = install_and_run("family-child");
  EXPECT_EQ(build_ids(finish()), (std::vector{first, second}));
}

TEST_P(Replacement, BeforeTheAgentHasSeenTheFirstLendsItNoNames) {
  pause_agent();
  install_and_run("threads");
  const std::string second = install_and_run("family-child");
  EXPECT_EQ(build_ids(finish()), (std::vector{std::string(), second}));
}

std::string name_of_way(const testing::TestParamInfo<Way>& info) {
  constexpr const char* kNames[] = {"RenamedOver", "Rewritten", "DeletedAndMadeAgain"};
  return kNames[info.index];
}

INSTANTIATE_TEST_SUITE_P(Binary, Replacement,
                         testing::Values(Way::kRenamedOver, Way::kRewritten,
                                         Way::kDeletedAndMadeAgain),
                         name_of_way);

}  // namespace
}  // namespace flame::test
