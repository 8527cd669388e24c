#include <gmock/gmock.h>

#include <sstream>

#include "common/wire/record_encoder.h"
#include "host/profiling/export/folded.h"
#include "host/profiling/import/flame/recording_importer.h"
#include "host/profiling/model/recorded_time.h"
#include "host/profiling/pack/packer.h"
#include "proto/analysis.pb.h"
#include "tests/support/errors.h"
#include "tests/support/programs.h"

namespace flame::host::flame_file {
namespace {

using testing::ElementsAre;
using testing::HasSubstr;

constexpr uint64_t kOneSecondNs = 1'000'000'000;
const binaries::SearchPaths kNoFiles{.host_root = std::nullopt};

model::Profile read_recording(std::string_view file, const binaries::SearchPaths& paths = kNoFiles,
                              AnalysisKeeper* keeper = nullptr) {
  RecordingImporter importer("run.flame", paths, {.keeper = keeper});
  importer.feed(file);
  return importer.finish();
}

std::string folded_text(const model::Profile& profile) {
  std::ostringstream out;
  exporter::write_folded(out, profile, profile.measures.front());
  return out.str();
}

std::vector<std::string> codes_of(const model::Profile& profile) {
  std::vector<std::string> codes;
  codes.reserve(profile.warnings.size());
  for (const model::Warning& warning : profile.warnings) codes.push_back(warning.code);
  return codes;
}

std::string packed(const std::vector<std::string>& files,
                   const binaries::SearchPaths& paths = kNoFiles) {
  pack::Packer packer;
  for (const std::string& file : files) {
    packer.begin("run.flame");
    read_recording(file, paths, &packer);
  }
  return packer.finish();
}

// One second of a board, with a record at a time.
class Sketch {
 public:
  explicit Sketch(uint64_t uptime_s = 0, int64_t date_s = 0, const std::string& hostname = "ice")
      : start_ns_(uptime_s * kOneSecondNs) {
    wire::Header& header = *record_.mutable_header();
    header.mutable_board()->set_hostname(hostname);
    header.set_target("job" + std::to_string(uptime_s) + " --password=secret");
    header.add_events()->set_name("cpu-clock");
    header.set_start_ns(start_ns_);
    header.set_start_unix_s(date_s);
    encoder_.set_time(start_ns_);
    encoder_.append(record_);
  }

  Sketch& add(const std::function<void(wire::Record&)>& fill) {
    record_.Clear();
    fill(record_);
    encoder_.append(record_);
    return *this;
  }

  Sketch& in_kernel_function(uint64_t address, const std::string& name) {
    add([&](wire::Record& record) {
      record.mutable_kernel_symbol()->set_start(address);
      record.mutable_kernel_symbol()->set_length(16);
      record.mutable_kernel_symbol()->set_name(name);
    });
    return in_kernel_at(address);
  }

  Sketch& in_kernel_at(uint64_t address) {
    return add([&](wire::Record& record) { record.mutable_sample()->add_kernel_chain(address); });
  }

  std::string bytes() {
    encoder_.set_time(start_ns_ + kOneSecondNs);
    add([](wire::Record& record) { record.mutable_end(); });
    return bytes_so_far();
  }

  std::string bytes_so_far() {
    encoder_.end_chunk();
    return wire::preamble() + encoder_.take_packets();
  }

 private:
  uint64_t start_ns_;
  wire::RecordEncoder encoder_;
  wire::Record record_;
};

TEST(StoredKernelNames, OutliveTheVmlinuxAndCanBeAddedToAPackedFile) {
  const std::string vmlinux = test::unstripped_workloads() + "/toy-kernel";
  uint64_t anchor = 0;
  uint64_t return_address = 0;
  std::istringstream(test::output_of({vmlinux})) >> std::hex >> anchor >> return_address;
  constexpr uint64_t kKaslrOffset = 0xffff800012340000;
  const std::string file =
      Sketch()
          .add([&](wire::Record& record) {
            wire::KernelImage& image = *record.mutable_kernel_layout()->mutable_image();
            image.set_build_id(binaries::ElfFile::open(vmlinux)->identity().build_id);
            image.set_anchor_name("_stext");
            image.set_anchor_address(anchor + kKaslrOffset);
          })
          .in_kernel_function(return_address - 1 + kKaslrOffset, "from_kallsyms")
          .bytes();
  const binaries::SearchPaths with_vmlinux{.host_root = std::nullopt, .vmlinux = vmlinux};
  const std::string inlined = "swapper;read_zero_[k];copy_page_[k] 1\n";

  AnalysisAppendix appendix;
  EXPECT_EQ(folded_text(read_recording(file, with_vmlinux, &appendix)), inlined);
  EXPECT_EQ(folded_text(read_recording(file + appendix.packets())), inlined);
  EXPECT_EQ(folded_text(read_recording(packed({packed({file}, with_vmlinux)}))), inlined);
  EXPECT_EQ(folded_text(read_recording(packed({file}))), "swapper;from_kallsyms_[k] 1\n");
  EXPECT_EQ(folded_text(read_recording(packed({file}), with_vmlinux)), inlined);
}

TEST(Joining, KeepsThePauseAndLendsNoKernelSymbolAcrossARestart) {
  const std::string first = Sketch(100, 5000).in_kernel_function(0x100, "schedule").bytes();
  const auto gap_before = [&](uint64_t uptime_s, int64_t date_s, bool is_uncertain) {
    const model::Profile profile =
        read_recording(packed({Sketch(uptime_s, date_s).in_kernel_at(0x100).bytes(), first}));
    EXPECT_EQ(folded_text(profile), "swapper;[kernel]+0x100_[k] 1\nswapper;schedule_[k] 1\n");
    EXPECT_EQ(std::ranges::count(codes_of(profile), "pause-uncertain"), is_uncertain ? 1 : 0);
    if (profile.gaps.empty()) return uint64_t{0};
    EXPECT_EQ(profile.gaps.at(0).cause, model::MissingSamples::Cause::kNotRecorded);
    EXPECT_EQ(profile.gaps.at(0).from_ns, kOneSecondNs);
    EXPECT_EQ(profile.origin.duration_ns, profile.gaps.at(0).to_ns + kOneSecondNs);
    EXPECT_EQ(model::recorded_ns(profile), 2 * kOneSecondNs);
    return profile.gaps.at(0).to_ns / kOneSecondNs - 1;
  };
  EXPECT_EQ(gap_before(160, 5061, false), 59);
  EXPECT_EQ(gap_before(20, 5301, true), 300);
  EXPECT_EQ(gap_before(20, 1'800'000'000, true), 0);
}

TEST(Joining, NamesEachTargetAndAPartThatBrokeOff) {
  const std::string joined =
      packed({Sketch(1, 1).in_kernel_at(0x100).bytes_so_far(), Sketch(9, 9).bytes()});
  for (const std::string& file : {joined, packed({joined})}) {
    const model::Profile profile = read_recording(file);
    EXPECT_EQ(profile.origin.target, "job1, job9");
    EXPECT_THAT(codes_of(profile), testing::Contains("ends-early"));
  }
}

TEST(Joining, RefusesAnotherBoard) {
  EXPECT_THAT(test::error_of([] {
                packed({Sketch().bytes(), Sketch(9, 9, "pi").bytes()});
              }),
              HasSubstr("different boards"));
}

class Tampered : public testing::Test {
 protected:
  Tampered() {
    analysis.add_strings();
    analysis.add_strings("work");
    analysis.add_binaries()->set_kind(wire::AnalyzedBinary::KIND_JIT);
    analysis.add_functions()->set_name(1);
    for (auto* column : {analysis.mutable_frame_function(), analysis.mutable_frame_file(),
                         analysis.mutable_frame_line(), analysis.mutable_frame_inlined_in(),
                         analysis.mutable_location_binary(), analysis.mutable_location_frame(),
                         analysis.mutable_node_location(), analysis.mutable_stack_base_node(),
                         analysis.mutable_stack_truncation()}) {
      column->Add(0);
    }
    analysis.add_location_address(64);
    analysis.add_stack_new_nodes(1);
    analysis.add_stack_guessed(false);
  }

  static model::Profile read_with(const wire::Analysis& stored) {
    Sketch sketch;
    sketch.add([](wire::Record& record) { record.mutable_sample()->set_stored_stack(1); });
    return read_recording(sketch.bytes() + analysis_packets(stored));
  }

  wire::Analysis analysis;
};

TEST_F(Tampered, AnAnalysisThatIsUnsoundOrAnotherRecordingsIsLeftOut) {
  EXPECT_EQ(folded_text(read_with(analysis)), "swapper;work 1\n");
  const std::function<void(wire::Analysis&)> changes[] = {
      [](wire::Analysis& a) { a.set_start_ns(1); },
      [](wire::Analysis& a) { a.mutable_functions(0)->set_file(2); },
      [](wire::Analysis& a) { a.set_frame_inlined_in(0, 1); },
      [](wire::Analysis& a) { a.set_location_binary(0, UINT32_MAX); },
      [](wire::Analysis& a) { a.set_stack_base_node(0, 2); },
      [](wire::Analysis& a) { a.add_packet_samples(1); },
      [](wire::Analysis& a) { a.add_strings(std::string(32 << 20, 'x')); },
      [](wire::Analysis& a) {
        a.mutable_node_location()->Resize(model::kMaxStackDepth + 1, 0);
        a.set_stack_new_nodes(0, model::kMaxStackDepth + 1);
      }};
  for (const auto& change : changes) {
    wire::Analysis changed = analysis;
    change(changed);
    const model::Profile profile = read_with(changed);
    EXPECT_EQ(folded_text(profile), "swapper;[truncated] 1\n");
    EXPECT_THAT(codes_of(profile), ElementsAre(kAnalysisDamagedCode, "no-user-stack"));
  }
}

}  // namespace
}  // namespace flame::host::flame_file
