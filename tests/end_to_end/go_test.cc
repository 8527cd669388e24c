// Go programs, linked and stripped in each of the usual ways, and then really recorded.
#include <gmock/gmock.h>

#include "tests/support/folded.h"
#include "tests/support/programs.h"

namespace flame::test {
namespace {

using testing::ContainsRegex;

constexpr const char* kGoRound =
    "app;runtime.goexit;runtime.main;main.main;main.repeat;main.runRound;main.*;main.mix";

// A parameter is a script that makes ./app from app.go.
class GoBuilds : public testing::TestWithParam<const char*> {
 protected:
  void record(const std::string& script, const Arguments& flags = {}) const {
    write_file(user.home() / "app.go", read_file(source_path("tests/workloads/goroutines.go")));
    output_of({"sh", "-ec", "export GOCACHE='" + build_path("go-cache") + "'; " + script},
              user.options());
    Arguments arguments = {"connect", "local", "-F", "999", "-o", "run.flame"};
    arguments.insert(arguments.end(), flags.begin(), flags.end());
    arguments.insert(arguments.end(), {"--", user.home() / "app", "shares", "0.4"});
    const RunResult result = user.flamehost(arguments);
    ASSERT_EQ(result.status, 0) << result;
  }

  FoldedStacks folded() const {
    return FoldedStacks(user.flamehost({"export", "run.flame", "-f", "folded"}).out);
  }

  Workstation user;
};

INSTANTIATE_TEST_SUITE_P(Each, GoBuilds,
                         testing::Values("go build app.go", "go build -ldflags='-s -w' app.go",
                                         "go build app.go && llvm-objcopy --strip-sections app",
                                         "go build -ldflags='-s -w -linkmode=external' app.go"));

TEST_P(GoBuilds, HaveNamesInlinedFramesAndCompleteStacks) {
  record(GetParam());
  EXPECT_GT(folded().with("main.mix").percent(kGoRound), 90) << folded();
}

TEST_F(GoBuilds, HaveCompleteStacksByFramePointers) {
  record("go build -ldflags='-s -w' app.go", {"--call-graph", "fp"});
  EXPECT_GT(folded().with("main.mix").percent(kGoRound), 90) << folded();
}

TEST_F(GoBuilds, TheOriginalOfAStrippedProgramIsAcceptedAndAnotherBuildIsNot) {
  record(R"(go build -o full app.go; strip -o app full
            sed -i 's/state\*31/state*37/' app.go; go build -o other app.go)");
  const auto modules = [&](const std::string& file) {
    return user.flamehost({"report", "run.flame", "--modules", "-s", file}).out;
  };
  EXPECT_THAT(modules("full"), ContainsRegex("/app\n +status +debug-info"));
  EXPECT_THAT(modules("other"), ContainsRegex("/app\n +status +symbols"));
}

}  // namespace
}  // namespace flame::test
