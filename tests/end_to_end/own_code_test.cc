// Which functions count as the user's, in programs as the toolchains really build them.

#include <gmock/gmock.h>

#include <nlohmann/json.hpp>

#include "tests/support/programs.h"

namespace flame::test {
namespace {

using testing::UnorderedElementsAre;

constexpr char kProgram[] = R"(
#include <algorithm>
#include <cstdio>
#include <cstdlib>
#include <ctime>
extern "C" void in_plugin(char* text);
char text[64];
int keys[4000];
__attribute__((noipa)) void sort_keys() {
  for (int& key : keys) key = rand();
  std::sort(keys, keys + 4000);
}
int main() {
  while (clock() < CLOCKS_PER_SEC / 4) {
    sort_keys();
    in_plugin(text);
  }
})";

constexpr char kPlugin[] = R"(
#include <stdio.h>
void in_plugin(char* text) {
  for (int i = 0; i < 500; ++i) snprintf(text, 64, "%f", i / 7.0);
})";

constexpr char kGoProgram[] = R"(package main
import ("sort"; "strconv"; "time")
//go:noinline
func sortNames(names []string) {
  for i := range names { names[i] = strconv.Itoa(i * 7919 % 10007) }
  sort.Strings(names)
}
func main() {
  for start := time.Now(); time.Since(start) < time.Second / 2; { sortNames(make([]string, 5000)) }
})";

class OwnCode : public testing::Test {
 protected:
  void SetUp() override {
    write_file(user_.home() / "app.cc", kProgram);
    write_file(user_.home() / "plugin.c", kPlugin);
  }

  void shell(const std::string& script) const { output_of({"sh", "-ec", script}, user_.options()); }

  std::string flamehost(Arguments arguments) const {
    arguments.insert(arguments.begin(), flamehost_path());
    return output_of(arguments, user_.options());
  }

  void record(Arguments flags) const {
    flags.insert(flags.begin(), {"connect", "local", "-F", "999", "-o", "run.flame"});
    flags.insert(flags.end(), {"--", user_.home() / "app"});
    flamehost(flags);
  }

  // How they were told, and the functions that have any weight to speak of.
  std::vector<std::string> own(Arguments flags = {"run.flame"}) const {
    flags.insert(flags.begin(), {"report", "--own", "--json"});
    const auto report = nlohmann::json::parse(flamehost(flags));
    std::vector<std::string> words{report.at("own_code")};
    for (const auto& function : report.at("functions")) {
      if (function.at("total_percent") > 2) words.push_back(function.at("name"));
    }
    return words;
  }

  Workstation user_;
};

TEST_F(OwnCode, IsWhatTheSymbolPathHeldAlsoOnceThatIsGone) {
  shell(R"(mkdir build; gcc -O2 -g -shared -fPIC plugin.c -o libplugin.so
           g++ -O2 -g app.cc -o build/app -L. -lplugin -Wl,-rpath,'$ORIGIN'; strip build/app -o app)");
  record({"-s", "build"});
  flamehost({"pack", "run.flame", "-o", "packed.flame"});
  shell("rm -r build app cache");
  for (const char* input : {"run.flame", "packed.flame"}) {
    EXPECT_THAT(own({input}), UnorderedElementsAre("symbols", "main", "sort_keys"));
  }
  EXPECT_THAT(own({"run.flame", "-s", "libplugin.so"}),
              UnorderedElementsAre("symbols", "main", "sort_keys", "in_plugin"));
}

TEST_F(OwnCode, IsNotEverythingInARootFileSystem) {
  shell(R"(mkdir -p tree/root/usr/lib; cp `gcc -print-file-name=libc.so.6` tree/root/usr/lib
           gcc -O2 -g -shared -fPIC plugin.c -o tree/root/usr/lib/libplugin.so
           strip tree/root/usr/lib/libplugin.so -o libplugin.so
           g++ -O2 -g app.cc -o tree/app -L. -lplugin -Wl,-rpath,'$ORIGIN'; strip tree/app -o app)");
  record({"-s", "tree"});
  EXPECT_THAT(own(), UnorderedElementsAre("symbols", "main", "sort_keys"));
}

TEST_F(OwnCode, LeavesOutAStaticCLibraryWithAndWithoutDwarf) {
  shell("gcc -O2 -g -c plugin.c; g++ -O2 -g -static app.cc plugin.o -o app");
  for (const char* change : {"true", "strip --strip-debug app; rm -r cache run.flame"}) {
    shell(change);
    record({});
    EXPECT_THAT(own(), UnorderedElementsAre("guess", "main", "sort_keys", "in_plugin")) << change;
    flamehost({"export", "run.flame", "-f", "pprof", "-o", "run.pb.gz"});
    EXPECT_EQ(own({"run.pb.gz"}), own()) << change;
  }
}

TEST_F(OwnCode, LeavesOutGosRuntimeAndLibrary) {
  write_file(user_.home() / "app.go", kGoProgram);
  shell("GOCACHE=" + build_path("go-cache") + " go build -o app app.go");
  record({"-s", "app"});
  EXPECT_THAT(own(), UnorderedElementsAre("symbols", "main.main", "main.sortNames"));
}

}  // namespace
}  // namespace flame::test
