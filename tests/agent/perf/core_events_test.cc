// Core events and the meanings of perf's names, on made-up RISC-V and Arm boards.

#include <gmock/gmock.h>

#include "agent/perf/events/board_cores.h"
#include "tests/agent/perf/made_up_board.h"
#include "tests/support/errors.h"
#include "tests/support/programs.h"

namespace flame::agent::perf {
namespace {

using namespace std::string_literals;
using testing::ElementsAre;
using testing::HasSubstr;
using testing::IsEmpty;

constexpr const char* kTheadIds = "mvendorid : 0x5b7\nmarchid : 0x0";
constexpr const char* kU74Ids = "mvendorid : 0x489\nmarchid : 0x8000000000000007";
constexpr const char* kP550Ids = "mvendorid : 0x489\nmarchid : 0x8000000000000008";
constexpr const char* kX60Ids = "mvendorid : 0x710\nmarchid : 0x8000000058000001";

class CoreEvents : public test::MadeUpBoard {
 protected:
  void use_arm_pmu() {
    directories.cores = &events::kArmCoreFamily;
    test::write_file(directories.pmus + "/armv8/type", "8\n");
    test::write_file(directories.pmus + "/armv8/cpus", "0-15\n");
    test::write_file(directories.pmus + "/armv8/events/l1d_cache_refill", "config=0x03\n");
  }
  void set_arm_cpus(const Names& parts) {
    use_arm_pmu();
    Names entries;
    for (const std::string& part : parts) {
      entries.push_back("CPU implementer\t: 0x41\nCPU part\t: " + part);
    }
    set_cpus(entries);
  }
  void set_chip(const std::string& compatible) {
    test::write_file(root / "proc/device-tree/compatible", "maker,board\0"s + compatible + '\0');
  }
  bool has(const std::string& name) const {
    return std::ranges::count(events::BoardCores(directories).events(), name,
                              &events::EventSpec::name) != 0;
  }
};

TEST_F(CoreEvents, OneNameHasEachCoresOwnCode) {
  for (const auto& [ids, code] :
       {std::pair{kTheadIds, 0x06U}, {kU74Ids, 0x2001U}, {kX60Ids, 0x02U}}) {
    set_cpus({ids});
    const events::EventSpec spec = event("conditional-branch-misses:u");
    EXPECT_EQ(spec.type, PERF_TYPE_RAW);
    EXPECT_EQ(spec.config, code) << ids;
    EXPECT_EQ(spec.full_name(), "conditional-branch-misses:u");
  }
  EXPECT_EQ(event("l2-misses/period=500/").period, 500U);
}

TEST_F(CoreEvents, TellAC906FromAC910AndClaimOnlyWhatBothHaveWhereTheyCannot) {
  set_cpus({kTheadIds, kTheadIds});
  EXPECT_TRUE(has("l2-loads") && has("fetch-stalls") && !has("frontend-stalls"));
  set_cpus({kTheadIds});
  EXPECT_TRUE(has("l1d-loads") && !has("l2-loads") && !has("frontend-stalls"));
  test::write_file(root / "sys/devices/system/cpu/cpu0/of_node/compatible", "thead,c906\0riscv\0"s);
  EXPECT_TRUE(has("frontend-stalls") && !has("l2-loads") && !has("fetch-stalls"));
  // A later core, whose tree was copied from an older chip's.
  set_cpus({"mvendorid : 0x5b7\nmarchid : 0x8000000009140d00"});
  EXPECT_FALSE(has("l1d-loads"));
}

TEST_F(CoreEvents, PerfsNamesMeanWhatTheChipsFirmwareMakesOfThem) {
  set_cpus({kTheadIds, kTheadIds});
  for (const char* name : {"cache-misses", "branches", "L1-dcache-load-misses"}) {
    EXPECT_EQ(event(name).meaning, wire::MEANING_UNKNOWN) << name;
  }
  EXPECT_EQ(event("instructions").meaning, wire::MEANING_AS_NAMED);

  set_chip("thead,th1520");
  EXPECT_EQ(plan({"cache-misses"}).counters.at(0).description.meaning(), wire::MEANING_L1I_MISSES);
  EXPECT_EQ(list("stalled-cycles-frontend").events(0).meaning(), wire::MEANING_JUMPS);
  EXPECT_EQ(event("stalled-cycles-backend").meaning, wire::MEANING_SPECULATION_FAILURES);
  EXPECT_EQ(event("ref-cycles").meaning, wire::MEANING_STORE_INSTRUCTIONS);
  EXPECT_EQ(event("LLC-loads").meaning, wire::MEANING_AS_NAMED);

  set_cpus({kU74Ids});
  set_chip("sifive,fu740-c000");
  EXPECT_EQ(event("cache-references").meaning, wire::MEANING_L1_BUSY_CYCLES);
  set_chip("starfive,jh7110");
  EXPECT_EQ(event("cache-references").meaning, wire::MEANING_UNKNOWN);

  set_arm_cpus({"0xd08"});
  EXPECT_EQ(event("cache-misses").meaning, wire::MEANING_L1D_MISSES);
  directories.cores = nullptr;
  EXPECT_EQ(event("cache-misses").meaning, wire::MEANING_AS_NAMED);
}

TEST_F(CoreEvents, TheDefaultsExistAndFitEachCoresCounters) {
  const std::pair<Names, size_t> riscv_boards[] = {{{"uarch : thead,c906"}, 6},
                                                   {{kTheadIds}, 6},
                                                   {{kTheadIds, kTheadIds}, 16},
                                                   {{kU74Ids}, 2},
                                                   {{kP550Ids}, 4},
                                                   {{kX60Ids}, 16}};
  for (const auto& [cpus, counters] : riscv_boards) {
    set_cpus(cpus);
    const Names names = default_core_events();
    EXPECT_LE(names.size(), counters) << cpus[0];
    EXPECT_TRUE(has(names.at(0))) << cpus[0];
  }
  for (const Names& parts : std::vector<Names>{
           {"0xd03"}, {"0xd05"}, {"0xd08"}, {"0xd0b"}, {"0xd03", "0xd08"}, {"0xd05", "0xd0b"}}) {
    set_arm_cpus(parts);
    const Names names = default_core_events();
    EXPECT_EQ(names.size(), 5U) << parts[0];  // Instructions take the sixth.
    EXPECT_EQ(std::ranges::count(names, "backend-stalls"), has("backend-stalls")) << parts[0];
  }
}

TEST_F(CoreEvents, StatLeavesClosedWhatFirmwareWouldNeverSchedule) {
  set_cpus({kU74Ids});
  code_refused_by_firmware = 0x61301;
  const counting::CounterPlan planned = plan({"frontend-stalls", "backend-stalls"});
  EXPECT_THAT(planned.counters.at(0).cpus, ElementsAre(counting::kAnyCpu));
  EXPECT_THAT(planned.counters.at(1).cpus, IsEmpty());
  EXPECT_THAT(planned.counters.at(1).description.unsupported_reason(), HasSubstr("firmware"));
}

TEST_F(CoreEvents, AnUnknownCoreKeepsPerfsDefaults) {
  const auto perfs = ElementsAre("branches", "branch-misses", "cache-references", "cache-misses");
  set_cpus({"mvendorid : 0x31e\nmarchid : 0x8000000000008a45"});
  EXPECT_THAT(default_core_events(), perfs);
  EXPECT_THAT(test::error_of([&] { event("l1d-misses"); }), HasSubstr("unknown event"));
  set_arm_cpus({"0xd05", "0xd41"});
  EXPECT_THAT(default_core_events(), perfs);
  EXPECT_THAT(event("l2-misses").cpus, ElementsAre(0));
}

TEST_F(CoreEvents, AnEmulatedCortexHasNone) {
  set_arm_cpus({"0xd03"});
  EXPECT_TRUE(has("load-stalls"));
  std::filesystem::remove(directories.pmus + "/armv8/events/l1d_cache_refill");
  EXPECT_THAT(events::BoardCores(directories).events(), IsEmpty());
}

TEST_F(CoreEvents, OnMixedCoresEachOpensOnlyWhereItsCodeMeansIt) {
  set_arm_cpus({"0xd05", "0xd05", "0xd0b", "0xd0b"});
  const counting::CounterPlan planned = plan({"load-stalls", "backend-stalls"});
  EXPECT_THAT(planned.counters.at(0).cpus, ElementsAre(0, 1));
  EXPECT_THAT(planned.counters.at(1).cpus, ElementsAre(0, 1, 2, 3));
  const wire::ListedEvent listed = list("load-stalls").events(0);
  EXPECT_EQ(listed.kind(), wire::ListedEvent::KIND_CORE);
  EXPECT_EQ(listed.meaning(), wire::MEANING_LOAD_STALLS);
  EXPECT_THAT(listed.cpus(), ElementsAre(0, 1));

  set_arm_cpus({"0xd03", "0xd05"});  // 0xe4 is a different event on each.
  EXPECT_THAT(event("other-interlock-stalls").cpus, ElementsAre(0));
  EXPECT_THAT(event("interlock-stalls").cpus, ElementsAre(1));
}

TEST_F(CoreEvents, AGlobNamesSeveral) {
  set_arm_cpus({"0xd03"});
  const std::vector<events::EventSpec> stalls = events::parse_events("*-stalls:u", directories);
  ASSERT_EQ(stalls.size(), 9U);
  EXPECT_FALSE(stalls.back().kernel);
}

TEST_F(CoreEvents, TrapsToFirmwareNeedTheSbiDriver) {
  set_cpus({"isa : rv64imafdc"});
  EXPECT_FALSE(has("misaligned-store-traps"));
  test::write_file(directories.pmus + "/cpu/format/firmware", "config:63\n");
  EXPECT_EQ(event("misaligned-store-traps").config, 0x8000000000000001U);
}

// Dumps from real boards, which are kept beside the checkout and not in it.
TEST_F(CoreEvents, RealBoardsAreIdentified) {
  const std::filesystem::path dumps = test::source_path("../shared/data/cpuinfo");
  if (!std::filesystem::exists(dumps)) GTEST_SKIP() << dumps << " is absent";
  struct Dump {
    const char* file;
    const char* has;
    const char* lacks;
  };
  const auto check = [&](const std::vector<Dump>& boards) {
    for (const Dump& dump : boards) {
      test::write_file(root / "proc/cpuinfo", test::read_file(dumps / (dump.file + ".txt"s)));
      EXPECT_TRUE(dump.has == nullptr || has(dump.has)) << dump.file;
      EXPECT_FALSE(has(dump.lacks)) << dump.file;
    }
  };
  check({{"allwinner-d1-6.1", "frontend-stalls", "l2-loads"},
         {"eic7700x-p550-6.6", "l1d-writebacks", "replays"},
         {"hifive-unmatched-6.12", "replays", "l1d-loads"},
         {"jh7110-5.15", "replays", "l1d-loads"},
         {"licheepi-4a-6.6", "l2-loads", "frontend-stalls"},
         {"orangepi-rv2-x60", "user-cycles", "l2-loads"},
         {"sg2042-6.1", "l2-loads", "frontend-stalls"},
         {"sipeed-m1s-vendor-5.10", "fetch-stalls", "l2-loads"},
         {"spacemit-k1-6.1", "user-cycles", "l2-loads"},
         {"th1520-vendor-5.10", "l2-loads", "frontend-stalls"},
         {"thead-c910-vendor-5.10", "l2-loads", "frontend-stalls"}});
  use_arm_pmu();
  check({{"jetson-agx-orin", nullptr, "l2-misses"},
         {"raspberry-pi-3b-plus", "other-frontend-stalls", "frontend-stalls"},
         {"raspberry-pi-4b", "l2-misses", "load-stalls"},
         {"raspberry-pi-5", "frontend-stalls", "load-stalls"},
         {"raspberry-pi-zero2-armv7", "other-frontend-stalls", "frontend-stalls"},
         {"rk3399", "load-stalls", "frontend-stalls"},
         {"rk3588", "load-cache-stalls", "other-frontend-stalls"}});
  EXPECT_THAT(event("load-stalls").cpus, ElementsAre(0, 1, 2, 3));
}

}  // namespace
}  // namespace flame::agent::perf
