#include <gmock/gmock.h>

#include <random>
#include <sstream>

#include "host/profiling/export/folded.h"
#include "host/profiling/export/pprof_writer.h"
#include "host/profiling/import/pprof/pprof_reader.h"
#include "host/profiling/import/pprof/profile.pb.h"
#include "host/profiling/input/input_reader.h"
#include "host/profiling/model/known_fields.h"
#include "host/profiling/symbolize/symbol_table.h"
#include "host/support/text.h"
#include "tests/host/profiling/views/sketch.h"
#include "tests/support/errors.h"
#include "tests/support/programs.h"

namespace flame::test {
namespace {

using testing::ContainsRegex;
using testing::HasSubstr;

host::model::Profile imported(const std::string& bytes,
                              const host::binaries::SearchPaths& paths = {}) {
  host::input::InputReader reader("in.pb", paths);
  reader.feed(bytes);
  host::model::Profile profile = reader.finish();
  host::model::check_valid(profile);
  return profile;
}

std::string exported(const host::model::Profile& profile) {
  std::ostringstream out;
  host::exporter::write_pprof(out, profile, profile.measures[0]);
  return out.str();
}

std::string folded(const host::model::Profile& profile, size_t measure = 0) {
  std::ostringstream out;
  host::exporter::write_folded(out, profile, profile.measures.at(measure));
  return out.str();
}

host::model::Profile gateway() {
  host::views::Sketch sketch;
  sketch.add("gateway", {"main", "parse", "next_token_[i]"}, 150);
  sketch.add("gateway", {"main", "route", "route", "Map<int>::find"}, 100);
  sketch.add("gateway", {"main", "write", "ksys_write_[k]"}, 100);
  sketch.add("gateway", {"[truncated]", "libz.so+0x1a40"}, 50);
  sketch.add("up link", {"start_thread", "处理;\n"}, 599);
  sketch.add("up link", {}, 1);
  host::model::Profile& profile = sketch.profile();
  profile.measures[0].frequency_hz = 100;
  profile.measures[0].cpu[4] = 3;
  profile.origin = {"board-7", "Test board",  "riscv64",     "6.12.0",
                    "app",     1'700'000'000, 12'000'000'000};
  profile.lost = 12;
  profile.warnings = {{"lost-in-ring", "12 samples were lost: sample less often"}};
  return profile;
}

// As other tools write them: two sample types, ids out of order, no default and no labels.
host::pprof::Profile foreign() {
  host::pprof::Profile file;
  for (const char* text :
       {"", "samples", "count", "cpu", "nanoseconds", "main", "_ZN2ns4leafEv", "/usr/bin/app"}) {
    file.add_strings(text);
  }
  for (const int type : {1, 3}) {
    file.add_sample_types()->set_type(type);
    file.mutable_sample_types()->rbegin()->set_unit(type + 1);
  }
  host::pprof::Mapping& mapping = *file.add_mappings();
  mapping.set_id(9);
  mapping.set_start(0x5000'1000);
  mapping.set_file_offset(0x1000);
  mapping.set_file(7);
  host::pprof::Location& named = *file.add_locations();
  named.set_id(70);
  for (const int name : {6, 5}) {
    file.add_functions()->set_id(name);
    file.mutable_functions()->rbegin()->set_symbol(name);
    named.add_lines()->set_function_id(name);
  }
  host::pprof::Location& unnamed = *file.add_locations();
  unnamed.set_id(3);
  unnamed.set_mapping_id(9);
  unnamed.set_address(0x5000'1234);
  host::pprof::Sample& sample = *file.add_samples();
  for (const int id : {3, 70}) sample.add_location_ids(id);
  for (const int value : {2, 20'000'000}) sample.add_values(value);
  return file;
}

TEST(Pprof, ARoundTripKeepsStacksThreadsAndFacts) {
  const host::model::Profile profile = gateway();
  const host::model::Profile back = imported(exported(profile));
  EXPECT_EQ(folded(back), folded(profile));
  EXPECT_EQ(folded(imported(exported(back))), folded(profile));
  EXPECT_EQ(back.measures[0].name, "cpu-clock");
  EXPECT_EQ(back.measures[0].frequency_hz, 100);
  EXPECT_EQ(back.measures[0].cpu, profile.measures[0].cpu);
  EXPECT_EQ(back.threads.back().tid, 5);
  EXPECT_EQ(host::model::total_weight(back.measures.at(1)), 10'000'000'000);
  EXPECT_EQ(host::model::complete_share(back, back.measures[0]),
            host::model::complete_share(profile, profile.measures[0]));
  EXPECT_EQ(std::ranges::count(back.frames, true, &host::model::Frame::inlined), 1);
  EXPECT_EQ(back.origin.start_unix_s, 1'700'000'000);
  EXPECT_EQ(back.origin.hostname, "board-7");
  EXPECT_EQ(back.lost, 12);
  EXPECT_EQ(back.warnings.at(0).text, profile.warnings[0].text);
}

TEST(Pprof, ARoundTripKeepsTheWeightsOfEveryUnit) {
  for (const auto& [name, unit] :
       {std::pair{"off-cpu", "microseconds"}, {"alloc", "bytes"}, {"page-faults", "samples"}}) {
    host::model::Profile profile = gateway();
    profile.measures[0].name = name;
    profile.measures[0].unit = host::support::Unit::named(unit);
    const host::model::Profile back = imported(exported(profile));
    EXPECT_EQ(folded(back), folded(profile));
    EXPECT_EQ(back.measures[0].name, name);
    EXPECT_EQ(back.measures[0].unit.name(), unit);
  }
}

TEST(Pprof, AMeasuresKindGivesItsSampleTypes) {
  const auto second_type = [](host::model::MeasureKind kind) {
    host::model::Profile profile = gateway();
    host::model::Measure measure = host::model::make_measure(kind);
    measure.add(profile.measures[0].row_at(0));
    profile.measures = {measure};
    const host::model::Profile back = imported(exported(profile));
    EXPECT_EQ(back.measures[0].unit, measure.unit);
    // An import has no times, so its rows cannot be spans.
    EXPECT_FALSE(back.measures[0].has_duration());
    return back.measures.size() > 1 ? back.measures[1].name : "";
  };
  EXPECT_EQ(second_type(host::model::MeasureKind::kAlloc), "alloc_objects");
  EXPECT_EQ(second_type(host::model::MeasureKind::kOffCpu), "");
}

// parse frees all that it allocates, and what fill keeps is young.
host::model::Profile heap_recording() {
  using host::model::MeasureKind;
  host::views::Sketch sketch;
  for (const char* site : {"parse", "fill", "leak"}) sketch.add("app", {"main", site, "malloc"}, 1);
  for (host::model::Frame& frame : sketch.profile().frames)
    frame.wait_mechanism = sketch.profile().strings[frame.function] == "malloc";
  const host::model::Measure sites = sketch.measure();
  const auto add = [&](MeasureKind kind, const std::vector<std::array<uint64_t, 3>>& rows) {
    auto& measure = sketch.profile().measures.emplace_back(host::model::make_measure(kind));
    for (const auto& [site, bytes, objects] : rows) {
      measure.add({0, sites.thread[site], 0, sites.stack[site], bytes});
      measure.objects.push_back(objects);
    }
  };
  add(MeasureKind::kAlloc, {{0, 9000, 90}, {1, 500, 5}, {2, 400, 2}, {2, 600, 3}});
  add(MeasureKind::kHeap, {{1, 300, 3}, {2, 800, 4}});
  add(MeasureKind::kLeaks, {{2, 600, 3}});
  return sketch.profile();
}

std::string exported(const host::model::Profile& profile, std::string_view view) {
  std::ostringstream out;
  host::exporter::write_pprof(
      out, profile, *std::ranges::find(profile.measures, view, &host::model::Measure::name));
  return out.str();
}

TEST(Pprof, AHeapComesBackAsWhatIsInUseAndWhatWasAllocated) {
  using testing::ElementsAre;
  const host::model::Profile back = imported(exported(heap_recording(), "heap"));
  ASSERT_EQ(back.measures.size(), 4);
  EXPECT_EQ(back.measures[0].kind, host::model::MeasureKind::kHeap);
  EXPECT_EQ(folded(back, 0), "app;main;fill 300\napp;main;leak 800\n");
  EXPECT_THAT(back.measures[0].objects, ElementsAre(3, 4));
  EXPECT_EQ(back.measures[2].kind, host::model::MeasureKind::kAlloc);
  EXPECT_THAT(back.measures[2].weight, ElementsAre(9000, 500, 1000));
  EXPECT_THAT(back.measures[2].objects, ElementsAre(90, 5, 5));

  const host::model::Profile again = imported(exported(back, "alloc"));
  EXPECT_EQ(again.measures[0].name, "alloc");
  EXPECT_EQ(again.measures.at(2).name, "heap");
  EXPECT_THAT(again.measures[2].objects, ElementsAre(3, 4));
}

TEST(Pprof, LeaksAreWhatIsInUseAndKeepTheirName) {
  const host::model::Profile back = imported(exported(heap_recording(), "leaks"));
  EXPECT_EQ(back.measures[0].kind, host::model::MeasureKind::kLeaks);
  EXPECT_EQ(folded(back, 0), "app;main;leak 600\n");
  EXPECT_EQ(back.measures.at(1).name, "inuse_objects");
}

TEST(Pprof, GosHeapProfileHasTheViewsOfARecording) {
  host::pprof::Profile file = foreign();
  file.clear_sample_types();
  file.mutable_samples(0)->clear_values();
  for (const auto& [type, unit, value] : {std::tuple{"alloc_objects", "count", 7},
                                          {"alloc_space", "bytes", 700},
                                          {"inuse_objects", "count", 2},
                                          {"inuse_space", "bytes", 200}}) {
    host::pprof::ValueType& added = *file.add_sample_types();
    added.set_type(file.strings_size());
    file.add_strings(type);
    added.set_unit(file.strings_size());
    file.add_strings(unit);
    file.mutable_samples(0)->add_values(value);
  }
  const host::model::Profile profile = imported(file.SerializeAsString());
  EXPECT_EQ(profile.measures[0].name, "heap");
  EXPECT_THAT(profile.measures[0].objects, testing::ElementsAre(2));

  const Workstation user;
  write_file(user.home() / "heap.pb", file.SerializeAsString());
  for (const auto& [view, weight] : {std::pair{"heap", " 200\n"},
                                     {"inuse_space", " 200\n"},
                                     {"alloc", " 700\n"},
                                     {"alloc_space", " 700\n"},
                                     {"alloc_objects", " 7\n"}}) {
    EXPECT_THAT(user.flamehost({"export", "heap.pb", "--view", view}).out,
                testing::EndsWith(weight))
        << view;
  }
}

TEST(Pprof, FoldedTextComesBackAsItWas) {
  const std::string text = "[truncated];f;g_[k] 3\napp;main 9007199254740993\n";
  EXPECT_EQ(folded(imported(exported(imported(text)))), text);
  EXPECT_THAT(error_of([] { exported(imported("a;b 9223372036854775808\n")); }),
              HasSubstr("63 bits"));
}

TEST(Pprof, TheLastSampleTypeIsTheDefault) {
  const host::model::Profile profile = imported(foreign().SerializeAsString());
  EXPECT_EQ(folded(profile, 0), "main;ns::leaf;app+0x1234 20000000\n");
  EXPECT_EQ(folded(profile, 1), "main;ns::leaf;app+0x1234 2\n");
  EXPECT_THAT(profile.warnings.at(0).text, HasSubstr("/usr/bin/app (no build id)"));
}

TEST(Pprof, BareAddressesAreNamedByBuildId) {
  const auto elf = host::binaries::ElfFile::open(unstripped_workloads() + "/hot-lines");
  const host::symbolize::SymbolTable symbols({elf, {elf}});
  const uint64_t main =
      std::ranges::find(symbols.all(), "main", &host::symbolize::FunctionSymbol::name)->address;
  const base::LoadSegment code =
      *std::ranges::find_if(elf->identity().segments, &base::LoadSegment::executable);
  host::pprof::Profile file = foreign();
  file.mutable_mappings(0)->set_build_id(file.strings_size());
  file.add_strings(host::support::to_hex(elf->identity().build_id));
  file.mutable_mappings(0)->set_file_offset(code.file_offset);
  file.mutable_locations(1)->set_address(file.mappings(0).start() + main - code.link_address);
  const host::model::Profile profile =
      imported(file.SerializeAsString(), {.symbols = {elf->name()}});
  EXPECT_EQ(folded(profile, 1), "main;ns::leaf;main 2\n");
  EXPECT_TRUE(profile.warnings.empty());
}

TEST(Pprof, ABuildIdThatWasPaddedWithZerosMatches) {
  const TempDir dir;
  write_file(dir / "app.s",
             ".globl _start; .type _start, %function; _start: nop; nop; .size _start, 2\n");
  for (const std::string& id :
       {std::string(16, 'a'), std::string(32, 'b'), std::string(38, 'c') + "00"}) {
    output_of(
        {"cc", "-nostdlib", "-static", "-Wl,--build-id=0x" + id, dir / "app.s", "-o", dir / "app"});
    const auto elf = host::binaries::ElfFile::open(dir / "app");
    const uint64_t start = host::symbolize::SymbolTable({elf, {elf}}).all().front().address;
    const base::LoadSegment code =
        *std::ranges::find_if(elf->identity().segments, &base::LoadSegment::executable);
    host::pprof::Profile file = foreign();
    file.mutable_mappings(0)->set_build_id(file.strings_size());
    file.add_strings(id + std::string(40 - id.size(), '0'));
    file.mutable_mappings(0)->set_file_offset(code.file_offset);
    file.mutable_locations(1)->set_address(file.mappings(0).start() + start - code.link_address);
    EXPECT_EQ(folded(imported(file.SerializeAsString(), {.symbols = {dir / "app"}}), 1),
              "main;ns::leaf;_start 2\n")
        << id;
  }
}

TEST(Pprof, ItsLegacyFormsAreRefusedByName) {
  using namespace std::string_literals;
  const std::vector<std::pair<std::string, std::string>> cases = {
      {"--- contentionz 1 ---\ncycles/second = 1000\n  50 2 @ 0x10 0x20\n", "a contention profile"},
      {"$ curl board/mutex\r\n--- mutex:\r\ncycles/second=1000\r\n", "a contention profile"},
      {"\ufeffheap profile:   1:  64 [  1:  64] @ heap/1048576\n", "a heap profile"},
      {"--- heapz 1 ---\nformat = java\n", "a heap profile"},
      {"--- threadz 1 ---\n", "a thread profile"},
      {"goroutine profile: total 7\n7 @ 0x10 0x20\n", "a Go profile"},
      {"sampling period = 10\n  50 2 @ 0x10 0x20\n", "a profile"},
      {"\0\0\0\0\3\0\0\0\0\0\0\0"s, "a CPU profile"}};
  for (const auto& refused : cases) {
    EXPECT_THAT(error_of([&] { imported(refused.first); }),
                ContainsRegex("in.pb is " + refused.second + " in pprof's legacy .*pprof -proto"));
  }
  EXPECT_THAT(error_of([] { imported("PeriodType: cpu nanoseconds\nPeriod: 1000\n"); }),
              HasSubstr("pprof -raw"));
  EXPECT_EQ(folded(imported("heap profile: 2;main 3\n")), "heap profile: 2;main 3\n");
}

TEST(Pprof, OffsetsInAMissingBinaryAreNotTakenForLinkAddresses) {
  const auto elf = host::binaries::ElfFile::open(unstripped_workloads() + "/shares-no-pie");
  const host::symbolize::SymbolTable symbols({elf, {elf}});
  const uint64_t main =
      std::ranges::find(symbols.all(), "main", &host::symbolize::FunctionSymbol::name)->address;
  const base::LoadSegment code =
      *std::ranges::find_if(elf->identity().segments, &base::LoadSegment::executable);
  host::model::Profile profile = imported("app+0x1 2\n");
  profile.origin.format = host::model::SourceFormat::kPerfData;
  profile.modules = {{"/bin/app", host::support::to_hex(elf->identity().build_id),
                      host::model::SymbolStatus::kMissing}};
  profile.frames[0].module = 0;
  profile.frames[0].link_address = main - code.link_address + code.file_offset;
  const std::string bytes = exported(profile);
  EXPECT_EQ(folded(imported(bytes, {.symbols = {elf->name()}})), "main 2\n");
  EXPECT_EQ(imported(exported(imported(bytes))).modules.at(0).build_id, "");
}

TEST(Pprof, ASampleOfUnknownCpuGetsNone) {
  host::model::Profile profile = gateway();
  profile.measures[0].cpu[1] = host::model::kUnknownCpu;
  EXPECT_THAT(imported(exported(profile)).measures[0].cpu,
              testing::UnorderedElementsAreArray(profile.measures[0].cpu));

  host::pprof::Profile file = foreign();
  EXPECT_FALSE(
      host::model::has_field(imported(file.SerializeAsString()), host::model::Field::kCpu));
  host::pprof::Label& label = *file.mutable_samples(0)->add_labels();
  label.set_key(3);
  label.set_text(5);
  EXPECT_EQ(imported(file.SerializeAsString()).measures[0].cpu.at(0), host::model::kUnknownCpu);
}

TEST(Pprof, AnotherToolsUnitIsKept) {
  host::pprof::Profile file = foreign();
  file.set_strings(4, "milliseconds");
  EXPECT_EQ(imported(exported(imported(file.SerializeAsString()))).measures[0].unit.name(),
            "milliseconds");
  file.set_strings(4, "count");
  EXPECT_EQ(imported(file.SerializeAsString()).measures[0].unit.name(), "cpu");
}

TEST(Pprof, WhatIsWrongIsNamed) {
  const auto refusal = [](void (*spoil)(host::pprof::Profile&)) {
    host::pprof::Profile file = foreign();
    spoil(file);
    return error_of([&] { imported(file.SerializeAsString()); });
  };
  EXPECT_THAT(refusal([](auto& f) { f.mutable_samples(0)->set_values(0, -2); }),
              HasSubstr("flamehost diff"));
  EXPECT_THAT(refusal([](auto& f) { f.mutable_samples(0)->add_values(1); }), HasSubstr("3 values"));
  EXPECT_THAT(refusal([](auto& f) { f.mutable_samples(0)->add_location_ids(4); }),
              HasSubstr("lacks location 4"));
  EXPECT_THAT(refusal([](auto& f) { f.clear_functions(); }), HasSubstr("lacks function"));
  EXPECT_THAT(refusal([](auto& f) { f.clear_mappings(); }), HasSubstr("lacks mapping 9"));
  EXPECT_THAT(refusal([](auto& f) { f.add_comments(-1); }), HasSubstr("lacks string -1"));
  EXPECT_THAT(refusal([](auto& f) { f.add_locations()->set_id(3); }), HasSubstr("3 twice"));
}

TEST(Pprof, ChangedBytesGiveAValidProfileOrAnError) {
  const std::string whole = foreign().SerializeAsString();
  std::mt19937 random(3);
  int accepted = 0;
  for (int turn = 0; turn < 2000; ++turn) {
    std::string bytes = whole;
    bytes[random() % bytes.size()] = static_cast<char>(random());
    host::pprof::PprofReader reader("in.pb", {});
    reader.feed(bytes);
    std::optional<host::model::Profile> profile;
    error_of([&] { profile = reader.finish(); });
    if (!profile) continue;
    host::model::check_valid(*profile);
    ++accepted;
  }
  EXPECT_GT(accepted, 0);
  EXPECT_LT(accepted, 2000);
}

TEST(Pprof, TextIsNotTakenForIt) {
  for (const char* text : {"\n\nmain;f 1\n", "\n\n\n\n", "2 2\n2 2\n", "\r\nmain 1\r\n"}) {
    EXPECT_FALSE(host::pprof::is_pprof(text)) << text;
  }
}

class GoPprof : public testing::Test {
 protected:
  std::string run_on(const std::string& bytes, Arguments flags) {
    write_file(user_.home() / "run.pb.gz", bytes);
    flags.insert(flags.begin(), {"go", "tool", "pprof"});
    flags.emplace_back("run.pb.gz");
    return output_of(flags, user_.options({.environment = {{"GOPROXY", "off"}}}));
  }

  Workstation user_;
};

TEST_F(GoPprof, ShowsOurWeightsLinesLabelsAndMappings) {
  const std::string bytes = exported(gateway());
  const std::string top = run_on(bytes, {"-top"});
  EXPECT_THAT(top, HasSubstr("of 1000 total"));
  EXPECT_THAT(top, ContainsRegex("150 +15.00% .* next_token \\(inline\\)"));
  EXPECT_THAT(top, ContainsRegex(" 350 +35.00% +main\n"));
  EXPECT_THAT(top, HasSubstr("Map<int>::find"));
  EXPECT_THAT(top, HasSubstr("Build ID: ab12"));
  EXPECT_THAT(top, HasSubstr("12 samples were lost"));
  EXPECT_THAT(run_on(bytes, {"-top", "-sample_index=cpu"}), HasSubstr("of 10000ms total"));
  EXPECT_THAT(run_on(bytes, {"-top", "-lines"}), HasSubstr("parse src/app.c:7"));

  const std::string tags = run_on(bytes, {"-tags"});
  EXPECT_THAT(tags, ContainsRegex("60.00%\\): up link"));
  EXPECT_THAT(tags, ContainsRegex("59.90%\\): 3\n"));
  const std::string raw = run_on(bytes, {"-raw"});
  EXPECT_THAT(raw, HasSubstr("PeriodType: cpu nanoseconds\nPeriod: 10000000\n"));
  EXPECT_THAT(raw, HasSubstr("/usr/bin/app ab12 [FN][FL][LN][IN]"));
  EXPECT_THAT(raw, HasSubstr("[kernel.kallsyms]"));
}

TEST_F(GoPprof, ShowsTheFourFiguresOfAHeap) {
  const std::string bytes = exported(heap_recording(), "heap");
  const std::string top = run_on(bytes, {"-top", "-unit=B"});
  EXPECT_THAT(top, HasSubstr("Type: inuse_space"));
  EXPECT_THAT(top, ContainsRegex("800B +72.73% .* leak\n"));
  EXPECT_THAT(top, testing::Not(HasSubstr("parse")));
  EXPECT_THAT(run_on(bytes, {"-top", "-inuse_objects"}), HasSubstr("of 7 total"));
  EXPECT_THAT(run_on(bytes, {"-top", "-alloc_space", "-unit=B"}), HasSubstr("of 10500B total"));
  EXPECT_THAT(run_on(bytes, {"-top", "-alloc_objects"}), HasSubstr("of 100 total"));
}

TEST_F(GoPprof, WritesBackWhatWeRead) {
  const host::model::Profile profile = gateway();
  EXPECT_EQ(folded(imported(run_on(exported(profile), {"-proto"}))), folded(profile));
}

TEST(ExportCommand, WritesPprofToAPipeButNotToATerminal) {
  const Workstation user;
  write_file(user.home() / "in.folded", "main;f 3\n");
  const std::string bytes = user.flamehost({"export", "in.folded", "-f", "pprof"}).out;
  EXPECT_EQ(user.flamehost({"export", "-"}, {.input = bytes}).out, "main;f 3\n");
  EXPECT_THAT(user.flamehost({"annotate", "-", "f"}, {.input = bytes}).err,
              HasSubstr("cannot be annotated"));

  const std::string command = "'" + flamehost_path() + "' export in.folded -f pprof";
  const RunResult on_terminal = run({"script", "-qec", command, "/dev/null"}, user.options());
  EXPECT_EQ(on_terminal.status, 2);
  EXPECT_THAT(on_terminal.out, HasSubstr("not for a terminal"));
}

}  // namespace
}  // namespace flame::test
