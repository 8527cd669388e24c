// bench --run as a user types it. The programs print what the reference programs do.
#include <gmock/gmock.h>
#include <sched.h>

#include <csignal>
#include <fstream>
#include <nlohmann/json.hpp>

#include "tests/support/eventually.h"
#include "tests/support/programs.h"

namespace flame::test {
namespace {

namespace fs = std::filesystem;
using nlohmann::json;
using testing::HasSubstr;

constexpr const char* kPrintScore = "echo 'Dhrystones per Second: 1757000'\n";
// Files that resist removal, a link that must not be followed, and a daemon.
constexpr const char* kMakeAMess = R"(mkdir -p a/b/c "$TMPDIR/d"; touch a/b/c/e "$HOME/f"
    ln -s "$1" a/link; chmod 0 a/b; chmod 500 a .
    setsid sleep 600 &
)";

class BenchRun : public testing::Test {
 protected:
  BenchRun() { write_file(user_.home() / "precious/file", "kept"); }

  Arguments command(const Arguments& flags, const std::string& board = "local") const {
    Arguments words{flamehost_path(), "bench", board,     "--quick", "--json",
                    "--force",        "-o",    "a.bench", "--dir",   scratch_.path()};
    words.insert(words.end(), flags.begin(), flags.end());
    return words;
  }
  Arguments script_command(const std::string& script, Arguments flags = {}) const {
    write_file(user_.home() / "mine.sh", "#!/bin/sh\n" + script);
    flags.insert(flags.begin(), {"--run", "mine.sh"});
    return command(flags);
  }
  RunResult bench(const Arguments& flags) const { return run(command(flags), user_.options()); }
  RunResult bench_script(const std::string& script, const Arguments& flags = {}) const {
    return run(script_command(script, flags), user_.options());
  }
  static json results(const RunResult& result) {
    EXPECT_EQ(result.status, 0) << result;
    return json::parse(result.out).at("boards").at(0).at("results");
  }

  // Those that the program started have its environment. A zombie has none.
  size_t leftover_processes() const {
    size_t count = 0;
    for (const fs::path& directory : fs::directory_iterator("/proc")) {
      std::string environment;
      std::getline(std::ifstream(directory / "environ"), environment, '\1');
      count += environment.find("TMPDIR=" + fs::canonical(scratch_.path()).string()) !=
               std::string::npos;
    }
    return count;
  }
  bool is_clean() const {
    return fs::is_empty(scratch_.path()) && leftover_processes() == 0 &&
           fs::exists(user_.home() / "precious/file");
  }
  Arguments messy_and_endless() const {
    return script_command(std::string(kMakeAMess) + "trap '' TERM; sleep 600; :",
                          {"--", user_.home() / "precious"});
  }
  bool has_made_its_mess() const {
    return eventually([&] { return leftover_processes() >= 3; });
  }

  Workstation user_;
  TempDir scratch_;
  std::string program_ = stripped_workloads() + "/own-benchmark";
};

TEST_F(BenchRun, GivesTheScorePerMeasuredMhzAndCompareReadsItBack) {
  const json measured = results(bench({"--run", program_, "--", "3514000"}));
  const json& score = measured.at(0);
  EXPECT_EQ(score.at("probe"), "dhrystone");
  EXPECT_EQ(score.at("value"), 2000);
  EXPECT_GT(score.at("per_mhz"), 0);
  EXPECT_THAT(score.dump(), HasSubstr("./own-benchmark 3514000"));
  EXPECT_TRUE(is_clean());
  EXPECT_EQ(results(user_.flamehost({"compare", "a.bench", "--json"})), measured);
  EXPECT_EQ(results(user_.flamehost({"compare", "a.bench", "--json", "--mhz", "1000"}))
                .at(0)
                .at("per_mhz"),
            2);
}

TEST_F(BenchRun, RunsAfterTheProbesThatAreNamed) {
  const json found = results(bench_script(kPrintScore, {"--probes", "whetstone"}));
  EXPECT_EQ(found.front().at("probe"), "whetstone");
  EXPECT_EQ(found.back().at("probe"), "dhrystone");
}

TEST_F(BenchRun, HasItsInputAndFilesOnOneCpu) {
  std::string data;
  for (int line = 0; line < 20'000; ++line) data += std::to_string(line) + '\n';
  write_file(user_.home() / "data/NNET.DAT", data);
  const json found = results(bench_script(
      R"(read a; read b; seq 0 19999 | cmp - NNET.DAT || exit
         grep -Eq 'Cpus_allowed_list:.[0-9]+$' /proc/self/status || exit
         echo Dhrystones per Second: $((a * b)) )",
      {"--input", "1757", "--input", "7", "--with", "data/NNET.DAT"}));
  EXPECT_EQ(found.at(0).at("value"), 7);
  EXPECT_TRUE(is_clean());
}

TEST_F(BenchRun, ABuildWithThreadsRunsAgainWithACpuForEach) {
  cpu_set_t allowed;
  ASSERT_EQ(sched_getaffinity(0, sizeof allowed, &allowed), 0);
  if (CPU_COUNT(&allowed) < 2) GTEST_SKIP() << "needs two CPUs";
  const std::string script = R"(cpus=$(env -u OMP_NUM_THREADS nproc)
      echo "CoreMark 1.0 : ${cpus}000.0 / GCC12 -O2 / Heap / 2:PThreads")";
  const json found = results(bench_script(script));
  EXPECT_EQ(found.front().at("threads"), 1);
  EXPECT_EQ(found.front().at("value"), 1000);
  EXPECT_EQ(found.back().at("threads"), 2);
  EXPECT_EQ(found.back().at("value"), 2000);
  EXPECT_EQ(results(bench_script(script, {"--threads", "2"})).size(), 1U);
}

TEST_F(BenchRun, AProgramWithNoScoreFailsWithTheCauseAndItsOutput) {
  const std::vector<std::tuple<std::string, std::string, std::string>> cases{
      {"echo 'no libgomp' >&2; exit 127", "exited with status 127: no libgomp", "printed:"},
      {"echo 'speed: 9'", "is not that of CoreMark", "\nspeed: 9\n"},
      {"printf 'How many? '; read n", "--input", "How many?"},
      {kPrintScore + std::string("kill -ILL $$"), "-march", "1757000"},
      {"yes", "over 256 KiB", "printed this last:"}};
  for (const auto& [script, cause, output] : cases) {
    const RunResult result = bench_script(script);
    EXPECT_EQ(result.status, 1) << result;
    EXPECT_THAT(result.err, HasSubstr("flamehost: ./mine.sh gave no score"));
    EXPECT_THAT(result.err, HasSubstr(cause));
    EXPECT_THAT(result.err, HasSubstr(output));
    EXPECT_TRUE(is_clean());
  }
}

TEST_F(BenchRun, OneThatHangsIsStopped) {
  const RunResult result = bench_script("sleep 600", {"--run-timeout", "200ms"});
  EXPECT_EQ(result.status, 1) << result;
  EXPECT_THAT(result.err, HasSubstr("--run-timeout allows more"));
  EXPECT_TRUE(is_clean());
}

TEST_F(BenchRun, RefusesWhatCannotRun) {
  std::string other_loader = read_file(program_);
  other_loader.replace(other_loader.find("ld-linux"), 8, "ld-nolib");
  write_file(user_.home() / "other-loader", other_loader);
  write_file(user_.home() / "main.c", "int main() {}\n");
  write_file(user_.home() / "dos.sh", "#!/bin/sh\r\n");
  const std::vector<std::tuple<Arguments, int, std::string>> cases{
      {{"--run", stripped_workloads("riscv64") + "/own-benchmark"}, 1, "is built for riscv64"},
      {{"--run", "other-loader"}, 1, "ld-nolib"},
      {{"--run", "main.c"}, 1, "give --run the built program"},
      {{"--run", "dos.sh"}, 1, "CRLF"},
      {{"--run", "absent"}, 1, "cannot read absent"},
      {{"--run", program_, "--with", "."}, 1, "is not a file"},
      {{"--input", "7"}, 2, "--run"},
      {{"--", "./coremark.exe"}, 2, "--run"}};
  for (const auto& [flags, status, text] : cases) {
    const RunResult result = bench(flags);
    EXPECT_EQ(result.status, status) << result;
    EXPECT_THAT(result.err, HasSubstr(text));
  }
  EXPECT_TRUE(is_clean());
}

TEST_F(BenchRun, AnAgentWithNoCommandsRefuses) {
  const RunOptions options =
      user_.options({.environment = {{"FLAME_TOKEN", "a-token-0123456789"}}});
  Process agent({flameagent_path(), "--listen", "127.0.0.1:0", "--no-commands"}, options);
  const std::string line = agent.wait_for_line("listening on ");
  const RunResult result =
      run(command({"--run", program_, "--", "1757"}, line.substr(line.find("127."))), options);
  EXPECT_EQ(result.status, 1) << result;
  EXPECT_THAT(result.err, HasSubstr("--no-commands"));
  EXPECT_FALSE(fs::exists(user_.home() / "a.bench"));
}

TEST_F(BenchRun, NothingRemainsAfterCtrlC) {
  Process host(messy_and_endless(), user_.options());
  ASSERT_TRUE(has_made_its_mess());
  host.signal(SIGINT);
  EXPECT_THAT(host.wait().err, HasSubstr("was interrupted"));
  EXPECT_TRUE(is_clean());
}

TEST_F(BenchRun, NothingRemainsWhenTheHostIsKilled) {
  Process host(messy_and_endless(), user_.options());
  ASSERT_TRUE(has_made_its_mess());
  host.signal(SIGKILL);
  EXPECT_TRUE(eventually([&] { return is_clean(); }));
}

TEST_F(BenchRun, NothingRemainsWhenTheAgentIsKilled) {
  Process host(messy_and_endless(), user_.options());
  ASSERT_TRUE(has_made_its_mess());
  const std::string pid = std::to_string(host.pid());
  ::kill(std::stoi(read_file("/proc/" + pid + "/task/" + pid + "/children")), SIGKILL);
  EXPECT_EQ(host.wait().status, 1);
  EXPECT_TRUE(eventually([&] { return is_clean(); }));
}

TEST_F(BenchRun, NeedsNoDirectoryThatIsWritableOrAllowsPrograms) {
  if (run({"unshare", "-rm", "true"}).status != 0) GTEST_SKIP() << "no mount namespaces here";
  // The programs under test may lie in /tmp themselves, so noexec is tried with --dir.
  constexpr const char* kScript =
      R"(mount --bind "$HOME" "$HOME"; mount -t tmpfs -o noexec none "$0"
      for d in /tmp /var/tmp /dev/shm; do mount --rbind $d $d; mount -o remount,bind,ro $d; done
      cd /tmp; exec "$@")";
  for (const Arguments& flags : {Arguments{}, Arguments{"--dir", scratch_.path()}}) {
    Arguments words{
        "unshare", "-rm",   "sh",      "-ec",    kScript, scratch_.path(),         flamehost_path(),
        "bench",   "local", "--quick", "--json", "-o",    user_.home() / "a.bench"};
    words.insert(words.end(), flags.begin(), flags.end());
    words.insert(words.end(), {"--run", program_, "--", "1757"});
    EXPECT_EQ(results(run(words, user_.options())).at(0).at("value"), 1);
  }
}

}  // namespace
}  // namespace flame::test
