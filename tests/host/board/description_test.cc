#include "host/board/description.h"

#include <gmock/gmock.h>

#include <nlohmann/json.hpp>
#include <sstream>

#include "common/wire/packet.h"
#include "host/board/features.h"
#include "host/board/info.h"
#include "proto/bench.pb.h"
#include "tests/support/errors.h"
#include "tests/support/files.h"

namespace flame::host::board {
namespace {

using test::error_of;
using testing::HasSubstr;
using testing::Not;

constexpr char kVendorFields[] =
    "isa\t\t: rv64imafdcvsu\nmmu\t\t: sv39\nmodel name\t: T-HEAD C910\nfreq\t\t: 1.5GHz\n"
    "dcache\t\t: 32kB\nl2cache\t\t: 1MB\ntlb\t\t: 512 4-ways\ncache line\t: 64Bytes\n";
constexpr char kTheadIds[] = "isa : rv64imafdcv\nmvendorid : 0x5b7\nmarchid : 0x0\n";

std::string arm_fields(const std::string& part) {
  return "BogoMIPS : 48.00\nFeatures : fp asimd novel\nCPU implementer : 0x41\n"
         "CPU architecture: 8\nCPU part : " +
         part + "\n";
}

std::string dump(const std::string& fields, int count = 1, int first = 0) {
  std::string text;
  for (int id = first; id < first + count; ++id) {
    text += "processor\t: " + std::to_string(id) + "\n" + fields + "\n";
  }
  return text;
}

BoardDescription described(const std::string& text) {
  return describe_cpuinfo(text, "dump.txt").value();
}

ClusterDescription first_cluster(const std::string& fields, int count = 1) {
  return described(dump(fields, count)).clusters.at(0);
}

std::string text_of(const BoardDescription& board) {
  std::ostringstream out;
  write_info_text(out, board);
  return out.str();
}

nlohmann::json json_of(const BoardDescription& board) {
  std::ostringstream out;
  write_info_json(out, board);
  return nlohmann::json::parse(out.str());
}

std::string replaced(std::string text, const std::string& from, const std::string& to) {
  for (size_t at = 0; (at = text.find(from, at)) != std::string::npos; at += to.size()) {
    text.replace(at, from.size(), to);
  }
  return text;
}

// "i:2.1 m xnew?", where "?" marks an extension with no explanation.
std::string extensions(std::string_view isa) {
  std::string text;
  for (const IsaFeature& feature : explain_riscv_isa(isa)) {
    text += (text.empty() ? "" : " ") + feature.name + (feature.version.empty() ? "" : ":") +
            feature.version + (feature.meaning.empty() ? "?" : "");
  }
  return text;
}

TEST(RiscvIsa, IsSplitIntoExtensionsAndVersions) {
  EXPECT_EQ(extensions("rv64gc_zicsr"), "i m a f d zicsr zifencei c");
  EXPECT_EQ(extensions("rv64imacvsu"), "i m a c v s u");
  EXPECT_EQ(extensions("rv64i2p1_m2p0a2_zba1p0_zicbop1"), "i:2.1 m:2.0 a:2 zba:1.0 zicbop:1");
  EXPECT_EQ(extensions("rv32imzicsr_zve32x_zvl256b_sstc"), "i m zicsr zve32x zvl256b sstc");
  EXPECT_EQ(extensions("rv64iy_xnew2_supm"), "i y? xnew2? supm?");
  EXPECT_EQ(extensions("rv"), "");
}

TEST(Cpuinfo, TellsTheDraftVectorsFromTheStandard) {
  EXPECT_EQ(first_cluster(kTheadIds).vector, "0.7.1");
  EXPECT_EQ(first_cluster("isa : rv64gc_xtheadvector\n").vector, "0.7.1");
  EXPECT_EQ(first_cluster("isa : rv64gc\ncpu-vector : 0.7.1\n").vector, "0.7.1");
  EXPECT_EQ(first_cluster("isa : rv64gcv\nmvendorid : 0x710\n").vector, "1.0");
  EXPECT_EQ(first_cluster("isa : rv64gcv\n").vector, "unknown");
  EXPECT_EQ(first_cluster("isa : rv64gc\n").vector, "");
}

TEST(Cpuinfo, SaysWhereTheadCoresCannotBeToldApart) {
  EXPECT_EQ(first_cluster(kTheadIds).core, "T-Head C906, C910 or C920");
  EXPECT_EQ(first_cluster(kTheadIds, 4).core, "T-Head C910 or C920");
  EXPECT_THAT(first_cluster(kTheadIds, 64).core_doubt, HasSubstr("inferred"));
  EXPECT_EQ(first_cluster(kVendorFields).core, "T-Head C906 or C910");
  EXPECT_EQ(first_cluster(std::string(kTheadIds) + "uarch : thead,c906\n").core, "T-Head C906");
}

TEST(Cpuinfo, LabelsAVendorsFiguresAsClaims) {
  const std::string text = text_of(described(dump(kVendorFields, 2)));
  EXPECT_THAT(text, HasSubstr("CPUs 0-1: T-Head C910\n"));
  EXPECT_THAT(text, HasSubstr("1500 MHz (claimed by cpuinfo)"));
  EXPECT_THAT(text, HasSubstr("32 KiB, 64-byte lines (claimed by cpuinfo)"));
  EXPECT_THAT(text, HasSubstr("512 entries (claimed by cpuinfo)"));
}

TEST(Cpuinfo, LeavesUnknownCoresAndBogoMipsOutOfTheJson) {
  const auto json =
      json_of(described(dump(arm_fields("0xd05"), 2) + dump(arm_fields("0xfff"), 1, 5)));
  EXPECT_EQ(json["arch"], "aarch64");
  EXPECT_EQ(json["cores"], "2 x Cortex-A55, 1 CPU");
  EXPECT_EQ(json["cpus"][2].dump(), R"({"core":null,"id":5,"isa":"fp asimd novel","mhz":null})");
}

TEST(Cpuinfo, ReadsAPc) {
  const BoardDescription board = described(dump(
      "model : 85\nmodel name : Some Xeon\ncpu MHz : 2499.5\nflags : lm sse2 avx2 hypervisor\n"));
  EXPECT_EQ(board.arch + board.model + board.emulator, "x86_64");
  EXPECT_EQ(board.cpus.at(0).core, "Some Xeon");
  EXPECT_EQ(board.cpus.at(0).mhz, 2499.5);
  EXPECT_EQ(board.clusters.at(0).vector, "AVX2");
  EXPECT_NE(board.hypervisor, "");
}

TEST(Cpuinfo, SharesAnOldArmKernelsOneDescription) {
  const std::string text = "Processor : ARMv7 Processor rev 10 (v7l)\n" +
                           dump("BogoMIPS : 9\n", 2) +
                           "CPU implementer : 0x41\nCPU architecture: 7\nCPU part : 0xc09\n";
  EXPECT_EQ(summarize_cores(described(text)), "2 x Cortex-A9");
}

TEST(Cpuinfo, AnArmKernelsHeadingIsNoCpuWhereverItStands) {
  const std::string heading = "Processor\t: AArch64 Processor rev 4 (aarch64)\n";
  const std::string little = arm_fields("0xd03");
  const std::string big = arm_fields("0xd09");
  const std::string plain = dump(little, 1, 2) + dump(big, 1, 3);
  for (const std::string& text :
       {heading + plain, plain + heading + "Hardware :\n", heading + plain + heading + plain,
        heading + dump(little, 1, 2) + heading + dump(big, 1, 3),
        dump(heading + little, 1, 2) + dump(heading + big, 1, 3)}) {
    EXPECT_EQ(json_of(described(text)), json_of(described(plain))) << text;
  }
  EXPECT_EQ(summarize_cores(described(heading + dump(little) + dump(big, 1, 1))),
            "1 x Cortex-A53, 1 x Cortex-A73");
}

TEST(Cpuinfo, KnowsArmCoresBeforeVersion7) {
  EXPECT_EQ(described("Processor : ARM926EJ-S rev 5 (v5l)\nCPU architecture: 5TEJ\n").arch,
            "armv5tej");
  EXPECT_EQ(described(dump("CPU architecture: 7\nCPU part : 0xb02\n")).arch, "armv6");
}

TEST(Cpuinfo, IsTheSameHoweverItWasSavedOrPasted) {
  const std::string clean = dump(kVendorFields, 2);
  for (const std::string& text :
       {replaced(clean, "\n", "\r\n"), "\ufeff" + clean, replaced(clean, "\n", {"\0\n", 2}),
        replaced(clean, "\t", "\u00a0 "), replaced(clean, "\n\n", "\n"),
        replaced(clean, "\n", "\n\n"),
        replaced(replaced(clean, "processor", "PROCESSOR"), "rv64imafdc", "RV64IMAFDC"),
        replaced(clean, "\n", "\n[12:00:01] "), replaced(clean, "mmu", "eth0 is up\nmmu"),
        "Our board\nProcessor: 4\nroot@b:~# cat /proc/cpuinfo\n" + clean + "root@b:~# ",
        clean + "$ nbench\nicache : 9kB\nModel : other\n" + clean}) {
    EXPECT_EQ(json_of(described(text)), json_of(described(clean))) << text;
  }
}

TEST(Cpuinfo, JoinsAnIsaStringThatATerminalWrapped) {
  const std::string start = "rv64imafdc_zicbom_zicboz_zicntr_zicond_zicsr_zifencei_zihi";
  EXPECT_EQ(first_cluster("isa : " + start + "\nntpause\nmmu : sv39\n").isa, start + "ntpause");
}

TEST(Cpuinfo, NeedsNoProcessorLine) {
  const std::string fields = "isa : rv64imafdc\nmmu : sv39\n\n";
  const BoardDescription early = described("hart : 1\n" + fields + "hart : 2\n" + fields);
  EXPECT_EQ(early.arch, "riscv64");
  EXPECT_EQ(early.cpus.size(), 2);
  EXPECT_THAT(error_of([&] { described("hart : 4\n" + fields); }),
              HasSubstr("beginning is missing"));
  EXPECT_THAT(
      error_of([&] { described("hart : 0\n" + fields + "processor : 1\nhart : 1\n" + fields); }),
      HasSubstr("beginning is missing"));
  EXPECT_EQ(described("Processor name : ARMv7 Processor rev 2 (v7l) @ 1 GHz\n" +
                      std::string(arm_fields("0xc08")))
                .cpus.size(),
            1);
}

TEST(Cpuinfo, IsAbsentFromOtherTextAndRefusedWhereAmbiguous) {
  EXPECT_FALSE(describe_cpuinfo("Processor: 4\nCoreMark 1.0 : 83.2\n", "log"));
  const auto refusal = [](const std::string& text) { return error_of([&] { described(text); }); };
  EXPECT_THAT(refusal(dump(kTheadIds) + dump(arm_fields("0xd03"))), HasSubstr("two different"));
  EXPECT_THAT(refusal(kTheadIds + dump(kTheadIds, 1, 1)), HasSubstr("beginning is missing"));
}

wire::Board vendor_board() {
  wire::Board board;
  board.set_arch(wire::ARCH_RISCV64);
  board.set_model("evil\x1b[2J");
  board.mutable_facts()->set_cpuinfo(dump(kVendorFields, 2));
  wire::ClusterFacts& cluster = *board.mutable_facts()->add_clusters();
  cluster.add_cpus(0);
  cluster.add_cpus(1);
  cluster.set_current_khz(800'000);
  wire::CacheFacts& cache = *cluster.add_caches();
  cache.set_level(1);
  cache.set_type("Data");
  cache.set_size_bytes(64 << 10);
  board.mutable_facts()->mutable_sampling()->add_cycles(wire::SamplingFacts::EVENT_SILENT);
  return board;
}

TEST(Board, PrefersSysfsToCpuinfoAndKeepsItsNamesFromTheTerminal) {
  const BoardDescription board = describe_board(vendor_board());
  EXPECT_EQ(board.cpus.at(1).mhz, 800);
  EXPECT_EQ(board.clusters.at(0).caches.at(0).size_bytes, 64 << 10);
  EXPECT_EQ(board.clusters.at(0).caches.at(1).source, "cpuinfo");
  EXPECT_THAT(text_of(board), HasSubstr("never delivers a sample"));
  EXPECT_THAT(text_of(board), Not(HasSubstr("\x1b")));
}

TEST(Board, UnderAUserModeEmulatorDoesNotTakeTheHostsCores) {
  wire::Board board = vendor_board();
  EXPECT_EQ(describe_board(board).emulator, "");
  board.mutable_facts()->set_cpuinfo(dump(arm_fields("0xd03"), 2));
  EXPECT_NE(describe_board(board).emulator, "");
  EXPECT_EQ(summarize_cores(describe_board(board)), "2 CPUs");
}

TEST(StoredBoard, ComesFromBenchmarkResultsAndBadFilesAreExplained) {
  const auto cores = [](const std::string& bytes) {
    const test::TempDir directory;
    test::write_file(directory / "file", bytes);
    return summarize_cores(describe_stored_board(directory / "file"));
  };
  wire::BenchRecord record;
  *record.mutable_header()->mutable_board() = vendor_board();
  EXPECT_EQ(cores(wire::preamble() + wire::bench_packet(record.SerializeAsString())),
            "2 x T-Head C910");
  EXPECT_THAT(error_of([&] { cores(wire::preamble()); }), HasSubstr("lost its header"));
  EXPECT_THAT(error_of([&] { cores(std::string(wire::kMaxMessageBytes + 1, 'x')); }),
              HasSubstr("over"));
  EXPECT_THAT(error_of([&] { cores("hello"); }), HasSubstr("has no cpuinfo"));
}

}  // namespace
}  // namespace flame::host::board
