#include "host/profiling/views/overview.h"

#include <gmock/gmock.h>

#include <map>
#include <nlohmann/json.hpp>
#include <sstream>

#include "host/profiling/model/profile_builder.h"
#include "host/profiling/views/call_tree.h"
#include "host/profiling/views/report.h"
#include "host/profiling/views/warning_choice.h"

namespace flame::host::views {
namespace {

using model::FoundIn;
using model::SymbolStatus;
using testing::ElementsAre;
using testing::HasSubstr;
using testing::IsEmpty;
using Texts = std::vector<std::string>;

enum : model::ModuleId { kApp, kLibc, kKernel, kOther, kSystemLibrary, kStripped };

struct Call {
  std::string name;
  std::string file;
  model::ModuleId module = kApp;
  uint64_t address = 0;
  model::ThreadState state = model::ThreadState::kRunning;
};

const Call kStart{"__libc_start_main", "", kLibc};
const Call kMain{"main", "/src/main.cc"};
const Call kMalloc{"malloc", "", kLibc};
const Call kRegex{"std::regex::regex", "/usr/include/c++/12/bits/regex.h"};
const Call kUnnamedStart{"libc.so.6+0x10", "", kLibc};
const Call kUnnamed{"busybox+0x10", "", kStripped};

class Board : public testing::Test {
 protected:
  Board() {
    profile.measures.push_back({.name = "cpu-clock"});
    profile.modules = {{.path = "/usr/bin/app", .status = SymbolStatus::kDebugInfo},
                       {.path = "/lib/libc.so.6", .status = SymbolStatus::kDebugInfo},
                       {.path = "[kernel]", .status = SymbolStatus::kSymbols},
                       {.path = "/usr/bin/other", .status = SymbolStatus::kSymbols},
                       {.path = "/usr/lib/libz.so.1", .status = SymbolStatus::kSymbols},
                       {.path = "/bin/busybox", .status = SymbolStatus::kStripped}};
    profile.modules[kApp].found_in = profile.modules[kLibc].found_in = FoundIn::kSymbolPath;
  }

  void on(uint32_t pid, const std::string& process, const std::string& thread) {
    thread_ = builder.thread({pid, ++tid_, builder.string(thread), builder.string(process)});
  }

  void add(const std::vector<Call>& calls, uint64_t weight = 1, size_t measure = 0) {
    if (tid_ == 0) on(1, "app", "app");
    model::StackId stack = model::kEmptyStack;
    for (const Call& call : calls) {
      const bool has_symbol = call.name.find("+0x") == std::string::npos;
      stack =
          builder.stack(stack, builder.frame({.function = builder.string(call.name),
                                              .file = builder.string(call.file),
                                              .line = call.file.empty() ? 0U : 7U,
                                              .module = call.module,
                                              .link_address = call.address,
                                              .kernel = call.module == kKernel,
                                              .kind = model::imported_kind(call.name, has_symbol),
                                              .state = call.state}));
    }
    profile.measures[measure].add({0, thread_, 0, stack, weight});
  }

  // Each as "name self/total".
  Texts own() const {
    Texts rows;
    for (const OwnCost& cost : own_costs(profile, profile.measures[0], OwnCode(profile))) {
      rows.push_back(profile.strings[profile.frames[cost.frame].function] + " " +
                     std::to_string(cost.self) + "/" + std::to_string(cost.total));
    }
    return rows;
  }

  std::string report(const ReportOptions& options, bool as_json = false) const {
    std::ostringstream out;
    (as_json ? write_report_json : write_report_table)(out, profile, profile.measures[0], options);
    return out.str();
  }

  void add_busy_board() {
    for (const char* worker : {"worker-1", "worker-2"}) {
      on(1, "app", worker);
      add({{"serve", "/src/a.cc"}, {"matches", "/src/a.cc"}, kRegex, kMalloc}, 25);
      add({{"serve", "/src/a.cc"}, {"matches", "/src/a.cc"}}, 5);
    }
    on(1, "app", "app");
    add({kStart, kMain}, 10);
    for (const uint32_t pid : {3, 2}) {
      on(pid, "sh", "sh");
      add({kUnnamed, {"sys_read", "", kKernel}}, 15);
    }
  }

  Texts boxes() const {
    const FunctionTable table(profile);
    Texts found;
    for (const CallNode& node : build_call_tree(profile, profile.measures[0], table).nodes) {
      const Function& function = table.functions[node.function];
      if (node.depth == 0 || is_code(function.kind)) continue;
      found.push_back(std::string(node.depth, '.') + function.name + " " +
                      std::to_string(node.total));
    }
    return found;
  }

  Texts warnings(size_t measure = 0) {
    const ChosenWarnings chosen =
        choose_warnings(profile, profile.warnings, profile.measures[measure]);
    others = chosen.others.size();
    Texts texts;
    for (const model::Warning& warning : chosen.shown) texts.push_back(warning.text);
    return texts;
  }

  model::ProfileBuilder builder;
  model::Profile& profile = builder.profile();
  size_t others = 0;

 private:
  uint32_t tid_ = 0;
  model::ThreadId thread_ = 0;
};

using OwnFunctions = Board;
using GraphRoots = Board;
using FirstLines = Board;
using WarningChoice = Board;

TEST_F(OwnFunctions, AreChargedWhatTheyAskForButNotWhatCallsThemBack) {
  const Call sort{"sort_all", "/src/a.cc"};
  add({kStart, kMain, sort, {"qsort", "", kLibc}}, 4);
  add({kStart, kMain, sort, {"qsort", "", kLibc}, {"compare", "/src/a.cc"}, kRegex}, 8);
  add({kStart, kMain, sort, sort, kMalloc, {"do_page_fault", "", kKernel}}, 2);
  add({kStart, {"work", "", kOther}}, 16);
  EXPECT_THAT(own(), ElementsAre("compare 8/8", "sort_all 6/14", "main 0/14"));
}

TEST_F(OwnFunctions, OfOneNameAreShownWithTheirPrograms) {
  profile.modules[kOther].found_in = FoundIn::kSymbolPath;
  add({{"work", "/src/a.cc", kOther}}, 5);
  add({{"work", "/src/a.cc"}}, 3);
  add({{"rest", "/src/a.cc"}}, 2);
  EXPECT_THAT(
      report({.overview = true}),
      testing::ContainsRegex("50.00%  work \\(other\\) .*30.00%  work \\(app\\) .*rest +a"));
}

TEST_F(OwnFunctions, AreNotSaidToCallTheInterruptThatPreemptedThem) {
  using enum model::ThreadState;
  add({{"spin", "/src/a.cc", kApp, 0, kPreempted}, {"timer_irq", "", kKernel, 0, kPreempted}}, 2);
  add({{"load", "/src/a.cc"}, {"do_page_fault", "", kKernel}});
  const std::vector<OwnCost> costs = own_costs(profile, profile.measures[0], OwnCode(profile));
  EXPECT_FALSE(costs.at(0).callee);
  EXPECT_TRUE(costs.at(1).callee);
}

TEST_F(OwnFunctions, LeaveOutTheToolchainsSourcesAndStaticLibraries) {
  for (const char* file :
       {"", "/usr/include/boost/any.hpp", "/opt/sdk/sysroots/rv/usr/include/c++/13/vector",
        "/usr/riscv64-linux-gnu/include/bits/string_fortified.h", "./malloc/../sysdeps/memcpy.S",
        "/usr/lib/gcc/x86_64-linux-gnu/12/include/emmintrin.h", "/rustc/90b3/library/core/fmt.rs",
        "/home/me/.cargo/registry/src/serde-1.0/de.rs"}) {
    add({kMain, {"helper", file}});
  }
  add({kMain, {"std::hash<Id>::operator()", "/src/include/id.h"}});
  EXPECT_THAT(own(), ElementsAre("main 8/9", "std::hash<Id>::operator() 1/1"));
}

TEST_F(OwnFunctions, WithoutDwarfAreToldByNameAndByWhereTheCLibraryBegins) {
  const auto add_under_main = [&](const std::string& name, uint64_t address) {
    add({{"__libc_start_call_main", "", kApp, 500},
         {"main", "", kApp, 10},
         {name, "", kApp, address}});
  };
  for (const char* name : {"void std::__sort<int*, less<a, b> >", "operator new", "memcpy@plt",
                           "__cxa_throw", "pow", "core::Engine::tick", "bool parse<std::string>"}) {
    add_under_main(name, 100);
  }
  add_under_main("sysmalloc", 600);
  EXPECT_THAT(own(),
              ElementsAre("main 6/8", "bool parse<std::string> 1/1", "core::Engine::tick 1/1"));
}

TEST_F(OwnFunctions, LeaveOutRustsAndGosLibraries) {
  profile.modules[kOther].found_in = FoundIn::kSymbolPath;
  for (const char* name : {"core::fmt::write", "<alloc::vec::Vec<T> as core::ops::Drop>::drop",
                           "<&T as core::fmt::Debug>::fmt", "<app::Id as core::fmt::Debug>::fmt"}) {
    add({{"std::rt::lang_start", "", kOther}, {"app::main", "", kOther}, {name, "", kOther}});
  }
  for (const Call& call : {Call{"net/http.(*conn).serve", "net/http/server.go"},
                           {"sort.Ints", "/home/me/sdk/go/src/sort/sort.go"},
                           {"memeqbody", "/usr/lib/go/src/internal/bytealg/equal_amd64.s"},
                           {"github.com/a/b.Parse", "/go/pkg/mod/github.com/a/b@v1.2.0/b.go"},
                           {"shop/sort.ByPrice", "/go/src/shop/sort/price.go"}}) {
    add({{"runtime.main", "runtime/proc.go"}, {"main.main", "shop/main.go"}, call}, 10);
  }
  EXPECT_THAT(own(), ElementsAre("main.main 40/50", "shop/sort.ByPrice 10/10", "app::main 3/4",
                                 "<app::Id as core::fmt::Debug>::fmt 1/1"));
}

TEST_F(OwnFunctions, AreGuessedAndSaidToBeWhereNoSymbolPathHeldThem) {
  profile.modules[kApp].found_in = FoundIn::kElsewhere;
  add({kStart, kMain, {"deflate", "", kSystemLibrary}}, 4);
  add({kStart, {"work", "", kOther}}, 2);
  add({kStart, {"exported", "", kStripped}});
  EXPECT_THAT(own(), ElementsAre("main 4/4", "work 2/2"));
  EXPECT_THAT(report({.overview = true}), HasSubstr("No -s names your build"));

  profile.modules[kApp].found_in = profile.modules[kOther].found_in = FoundIn::kAgents;
  EXPECT_THAT(own(), IsEmpty());
  EXPECT_THAT(report({.own = true}), HasSubstr("give your unstripped build with -s"));
}

TEST_F(FirstLines, HaveProcessesThenOwnCodeThenThePath) {
  add_busy_board();
  EXPECT_THAT(report({.overview = true}), HasSubstr(R"( lost
Processes     70.00% app · 30.00% sh ×2
Your code     60.00%  matches  a.cc:7     mostly in std::regex::regex
              10.00%  main     main.cc:7
              Each has the library and kernel code that it calls.
Hottest path  50.00%  app → worker-* → serve → matches → std::regex::regex

   self    total  samples  function  )"));
}

TEST_F(FirstLines, AreInJsonWhereOwnAndChildrenChooseTheFunctions) {
  add_busy_board();
  const auto names = [&](const ReportOptions& options) {
    const auto json = nlohmann::json::parse(report(options, true));
    Texts found;
    for (const auto& function : json.at("functions")) found.push_back(function.at("name"));
    return found;
  };
  EXPECT_THAT(names({.own = true}), ElementsAre("matches", "main", "serve"));
  EXPECT_THAT(names({.own = true, .by_total = true}), ElementsAre("matches", "serve", "main"));
  EXPECT_EQ(names({}).at(0), "malloc");
  EXPECT_EQ(names({.by_total = true}).at(1), "serve");
  EXPECT_THAT(report({.own = true}), HasSubstr("30.00% is in stacks with no function of yours"));

  const auto json = nlohmann::json::parse(report({}, true));
  EXPECT_EQ(json.at("processes").at(1).at("pids").dump(), "[2,3]");
  EXPECT_EQ(json.at("own_functions").at(0).at("mostly_in"), "std::regex::regex");
  EXPECT_EQ(json.at("hottest_path").at("frames").back().at("name"), "malloc");
}

TEST_F(FirstLines, EndThePathWhereNoCalleeStandsOutAndShortenALongOne) {
  std::vector<Call> calls{kStart, kMain, kMain};
  for (const char* name : {"a", "b", "c", "d", "e", "f", "g"}) calls.push_back({name, "/src/a.cc"});
  calls.insert(calls.end() - 1, {kMalloc, kRegex});
  add(calls, 3);
  calls.push_back({"lesser", "/src/a.cc"});
  add(calls, 2);
  EXPECT_THAT(report({.overview = true}),
              HasSubstr("Hottest path  100.00%  app → main → … → d → e → f → … → g\n"));
}

TEST_F(FirstLines, FollowThePathThroughARecursionOfAnyDepth) {
  const Call walk{"walk", "/src/a.cc"};
  const Call hash{"hash", "/src/a.cc"};
  std::vector<Call> calls{kStart, kMain};
  add(calls, 60);
  for (int depth = 1; depth <= 540; ++depth) {
    calls.insert(calls.end(), {walk, hash});
    add(calls, 1);
    calls.pop_back();
  }
  EXPECT_THAT(report({.overview = true}), HasSubstr("90.00%  app → main → walk → hash\n"));
}

TEST_F(FirstLines, FollowThePathThroughFunctionsThatCallEachOther) {
  std::vector<Call> calls{kStart, kMain};
  for (int depth = 1; depth <= 20; ++depth) {
    calls.insert(calls.end(),
                 {{"list", "/src/a.cc"}, {"item", "/src/a.cc"}, {"hash", "/src/a.cc"}});
    add(calls, 1);
    calls.pop_back();
  }
  EXPECT_THAT(report({.overview = true}), HasSubstr("100.00%  app → main → list → item → hash\n"));
}

TEST_F(FirstLines, TakeNoWrapperThatComesTwiceForARecursion) {
  std::vector<Call> calls{kStart, kMain};
  for (const char* name : {"lock", "call", "save", "lock", "call", "pack"})
    calls.push_back({name, "/src/a.cc"});
  add(calls, 1);
  EXPECT_THAT(report({.overview = true}), HasSubstr("save → lock → call → pack\n"));
}

TEST_F(GraphRoots, AreProcessesAndThenLikeThreadsOnlyIfThereAreSeveralProcesses) {
  for (const char* thread : {"worker-1", "worker-12", "can0"}) {
    on(1, "app", thread);
    add({kMain});
  }
  on(2, "idle", "idle");
  EXPECT_THAT(boxes(), ElementsAre(".can0 1", ".worker-1 1", ".worker-12 1"));
  on(3, "other", "worker-3");
  add({kMain});
  EXPECT_THAT(boxes(),
              ElementsAre(".app 3", "..can0 1", "..worker-* 2", ".other 1", "..worker-3 1"));
}

TEST_F(WarningChoice, PutsLossFirstAndThenWhatAffectsMostWithEachKindOnce) {
  add({kUnnamedStart, kUnnamed}, 40);
  add({kUnnamedStart, {"other+0x10", "", kOther}}, 5);
  add({{"[truncated]", "", model::kNoModule}, kMain}, 30);
  add({kUnnamedStart, kMain, {"sys_read", "", kKernel}}, 25);
  profile.warnings = {{"filtered", "kept all"},
                      {"small-ring", "small"},
                      {"kernel-callers-missing", "kernel"},
                      {"no-user-stack", "in exec", 0.01},
                      {"unwind-failed", "not unwound", 0.29},
                      {"symbols-missing", "libc", {}, "/lib/libc.so.6"},
                      {"symbols-missing", "other", {}, "/usr/bin/other"},
                      {"symbols-missing", "busybox", {}, "/bin/busybox"}};
  const std::string truncated = "not unwound (and 1 more of this kind)";
  EXPECT_THAT(warnings(), ElementsAre("busybox. Likewise other", truncated, "kernel"));
  EXPECT_EQ(others, 4);
  profile.warnings.insert(profile.warnings.end(),
                          {{"lost-in-ring", "one lost"}, {"damaged", "a hole"}});
  EXPECT_THAT(warnings(),
              ElementsAre("one lost. Also, a hole", "busybox. Likewise other", truncated));
  EXPECT_EQ(others, 5);
}

TEST_F(WarningChoice, LeadsWithABinaryAndNotWithTheCountOfFurtherOnes) {
  add({{"other+0x10", "", kOther}}, 9);
  add({kUnnamed});
  profile.warnings = {{"symbols-missing", "busybox", {}, "/bin/busybox"},
                      {"symbols-missing", "more binaries"}};
  EXPECT_THAT(warnings(), ElementsAre("busybox (and 1 more of this kind)"));
}

TEST_F(WarningChoice, GivesNoPlaceToWhatDoesNotAffectTheViewThatIsShown) {
  profile.measures.push_back(model::make_measure(model::MeasureKind::kHeap));
  add({kUnnamedStart, kUnnamed});
  add({kUnnamedStart, kMain}, 4096, 1);
  profile.warnings = {{"cpu-time-missing", "time"},
                      {"heap-frees-lost", "frees"},
                      {"no-wakeups", "wakers"},
                      {"symbols-missing", "libc", {}, "/lib/libc.so.6"},
                      {"symbols-missing", "busybox", {}, "/bin/busybox"}};
  EXPECT_THAT(warnings(0), ElementsAre("time", "busybox"));
  EXPECT_THAT(warnings(1), ElementsAre("frees"));
  EXPECT_EQ(others, 4);
}

}  // namespace
}  // namespace flame::host::views
