// What `info` says of a running kernel.

#include <nlohmann/json.hpp>

#include "tests/boards/board_test.h"

namespace flame::test {
namespace {

class Info : public BoardTest {
 protected:
  nlohmann::json info(const std::string& what) const {
    const RunResult result = flamehost({"info", what, "--json"});
    EXPECT_EQ(result.status, 0) << result;
    return nlohmann::json::parse(result.out);
  }
};

TEST_F(Info, KnowsTheKernelTheEmulatorAndWhatSamples) {
  const nlohmann::json json = info(board().address());
  const BoardModel& model = board().model();
  EXPECT_TRUE(json["kernel_release"].get<std::string>().starts_with(model.kernel)) << json;
  EXPECT_EQ(json["sampling"]["cpu_clock"], "samples");
  if (!board().emulated()) return;
  EXPECT_EQ(json["arch"], std::string(model.arch));
  EXPECT_EQ(std::to_string(json["cpus"].size()) + "\n",
            board().output_of("grep -c ^processor /proc/cpuinfo"));
  EXPECT_TRUE(json["emulator"].is_string()) << json;
  EXPECT_NEAR(json["memory_bytes"].get<double>(), 448 << 20, 64 << 20);
  EXPECT_EQ(json["clusters"][0]["cycles"] == "samples", model.cycles == Cycles::kSample) << json;
  EXPECT_EQ(json["sampling"]["whole_system"], true);
}

TEST_F(Info, OfARecordingHasTheBoardsCores) {
  const std::string recording = new_recording_path();
  const RunResult recorded = flamehost({"connect", board().address(), "-o", recording, "--",
                                        board().workload_path("shares"), "0.2"});
  ASSERT_EQ(recorded.status, 0) << recorded;
  const nlohmann::json cores = info(board().address())["cores"];
  ASSERT_TRUE(cores.is_string());
  EXPECT_EQ(info(recording)["cores"], cores);
  const RunResult report = flamehost({"report", recording, "--json"});
  EXPECT_EQ(nlohmann::json::parse(report.out)["origin"]["cores"], cores);
}

}  // namespace
}  // namespace flame::test
