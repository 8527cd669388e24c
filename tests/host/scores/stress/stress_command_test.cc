// The real programs, on this machine.

#include <gmock/gmock.h>

#include <algorithm>
#include <csignal>
#include <fstream>
#include <nlohmann/json.hpp>

#include "tests/support/eventually.h"
#include "tests/support/programs.h"

namespace flame::test {
namespace {

namespace fs = std::filesystem;
using ::testing::HasSubstr;

std::string first_line(const fs::path& path) {
  std::string line;
  std::getline(std::ifstream(path), line);
  return line;
}

class StressCommand : public ::testing::Test {
 protected:
  Arguments command(const std::string& duration) const {
    return {flamehost_path(), "stress",        "local", "-d",  duration, "--memory",      "8M",
            "--dir",          scratch_.path(), "-o",    page_, "--json", "--write-limit", "4M"};
  }

  // Those that inherited this user's environment, by name. A zombie has none.
  std::multimap<std::string, pid_t> processes() const {
    std::multimap<std::string, pid_t> found;
    for (const fs::path& directory : fs::directory_iterator("/proc")) {
      const pid_t pid = std::atoi(directory.filename().c_str());
      if (pid == 0) continue;
      if (first_line(directory / "environ").find(user_.home().path()) == std::string::npos)
        continue;
      found.emplace(first_line(directory / "comm"), pid);
    }
    return found;
  }

  void wait_for_load(Process& host) const {
    host.wait_for_line("rounds/s");
    ASSERT_TRUE(eventually([&] { return processes().count("load-processes") > 1; }));
  }

  Workstation user_;
  TempDir scratch_;
  std::string page_ = user_.home() / "run.html";
};

TEST_F(StressCommand, KeepsAnEarlierPageAndWritesTheReadingsByName) {
  write_file(page_, "earlier");
  const RunResult result =
      user_.flamehost({"stress", "local", "-d", "600ms", "--loads", "cpu", "-o", "run.csv"});
  ASSERT_EQ(result.status, 0) << result;
  EXPECT_THAT(result.out, HasSubstr("Ran for 0.6 s with no wrong result."));
  EXPECT_THAT(read_file(page_), HasSubstr("Measured clock"));
  EXPECT_EQ(read_file(page_ + ".old"), "earlier");
  EXPECT_THAT(read_file(user_.home() / "run.csv"), HasSubstr("cpu (rounds/s)"));
}

TEST_F(StressCommand, CtrlCDrawsWhatThereIs) {
  Process host(command("5m"), user_.options());
  wait_for_load(host);
  host.signal(SIGINT);
  const RunResult result = host.wait();
  ASSERT_EQ(result.status, 0) << result;
  EXPECT_EQ(nlohmann::json::parse(result.out).at("ending"), "interrupted");
  EXPECT_THAT(read_file(page_), HasSubstr("<svg"));
  EXPECT_TRUE(fs::is_empty(scratch_.path()));
}

TEST_F(StressCommand, WhenTheHostIsKilledItsReadingsRemainButNoLoadProcessOrFile) {
  Process host(command("5m"), user_.options());
  wait_for_load(host);
  host.signal(SIGKILL);
  const std::string shown = host.wait().err;
  const std::string kept = read_file(user_.home() / "run.csv");
  EXPECT_THAT(kept, HasSubstr("cpu (rounds/s)"));
  int readings = 0;
  for (size_t at = 0; (at = shown.find("rounds/s", at + 1)) != std::string::npos;) ++readings;
  EXPECT_GT(std::ranges::count(kept, '\n'), readings) << shown << kept;
  EXPECT_TRUE(eventually([&] { return processes().empty(); }));
  EXPECT_TRUE(fs::is_empty(scratch_.path()));
}

TEST_F(StressCommand, WhenTheAgentIsKilledItsChildrenGoAndThePageSaysItBrokeOff) {
  Process host(command("5m"), user_.options());
  wait_for_load(host);
  const auto running = processes();
  ASSERT_EQ(running.count("flameagent"), 1U);
  ::kill(running.find("flameagent")->second, SIGKILL);
  const RunResult result = host.wait();
  EXPECT_EQ(result.status, 1) << result;
  EXPECT_EQ(nlohmann::json::parse(result.out).at("ending"), "broke_off");
  EXPECT_THAT(read_file(page_), HasSubstr("<svg"));
  EXPECT_TRUE(eventually([&] { return processes().empty(); }));
}

TEST_F(StressCommand, TheTemperatureLimitIsAFailureThatTheJsonNames) {
  if (run({"unshare", "-rm", "true"}).status != 0) GTEST_SKIP() << "no mount namespaces here";
  const TempDir classes;
  const std::string zone = classes / "thermal/thermal_zone0";
  write_file(zone + "/type", "soc\n");
  write_file(zone + "/temp", "40000\n");
  Arguments arguments = command("1m");
  arguments.insert(arguments.begin(),
                   {"unshare", "-rm", "sh", "-ec", R"(mount --bind "$0" /sys/class; exec "$@")",
                    classes.path()});
  Process host(arguments, user_.options());
  host.wait_for_line("rounds/s");
  write_file(zone + "/temp", "99000\n");
  const RunResult result = host.wait();
  EXPECT_EQ(result.status, 1) << result;
  EXPECT_EQ(nlohmann::json::parse(result.out).at("ending"), "too_hot");
}

TEST_F(StressCommand, RefusesBadRequestsAndWritesNothing) {
  const std::vector<std::tuple<Arguments, int, std::string>> cases{
      {{"--loads", "gpu"}, 2, "cpu, memory, io, processes"},
      {{"--max-temp", "185F"}, 2, "Celsius"},
      {{"--loads", "cpu", "--memory", "1M"}, 2, "leaves out"},
      {{"--processes", "0"}, 2, "above 0"},
      {{"-o", "run.flame"}, 2, "FILE.html"},
      {{"--processes", "1000000", "--loads", "processes"}, 1, "lower --processes"},
      {{"--dir", scratch_ / "absent"}, 1, "--dir"},
      {{"-C", "1000"}, 1, "CPU 1000"}};
  for (auto [arguments, status, text] : cases) {
    arguments.insert(arguments.begin(), {"stress", "local", "-d", "100ms"});
    const RunResult result = user_.flamehost(arguments);
    EXPECT_EQ(result.status, status) << result;
    EXPECT_THAT(result.err, HasSubstr(text));
  }
  for (const fs::path& file : fs::directory_iterator(user_.home().path())) {
    EXPECT_NE(file.extension(), ".html");
  }
}

}  // namespace
}  // namespace flame::test
