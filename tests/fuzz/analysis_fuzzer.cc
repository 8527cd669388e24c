// A stored analysis, and pack. The input is a serialized wire::Analysis, which goes with a
// recording that has a sample of each of its first stacks. A .flame file is read as it is.

#include "common/wire/record_encoder.h"
#include "host/profiling/import/flame/recording_importer.h"
#include "host/profiling/pack/packer.h"
#include "proto/analysis.pb.h"
#include "tests/fuzz/importing.h"

namespace flame {
namespace {

using host::flame_file::RecordingImporter;

std::string recording_for(const wire::Analysis& analysis, bool packed) {
  wire::RecordEncoder encoder;
  wire::Record record;
  record.mutable_header()->set_start_ns(analysis.start_ns());
  record.mutable_header()->set_start_unix_s(analysis.start_unix_s());
  record.mutable_header()->set_packed(packed);
  record.mutable_header()->add_events()->set_name("cpu-clock");
  encoder.set_time(analysis.start_ns());
  encoder.append(record);
  for (int stack = 0; stack <= std::min(analysis.stack_base_node_size() + 1, 256); ++stack) {
    wire::Sample& sample = *record.mutable_sample();
    sample.Clear();
    sample.set_stored_stack(stack);
    if (stack < analysis.kernel_address_size())
      sample.add_kernel_chain(analysis.kernel_address(stack));
    encoder.append(record);
  }
  encoder.end_chunk();
  return wire::preamble() + encoder.take_packets() + host::flame_file::analysis_packets(analysis);
}

std::optional<host::model::Profile> read(std::string_view file, host::pack::Packer* packer) {
  RecordingImporter importer("the input", {.host_root = std::nullopt},
                             {[&](const auto& on_piece) { on_piece(file); }, packer});
  return test::try_import(importer, file);
}

void read_and_pack(std::string_view file) {
  host::pack::Packer packer;
  packer.begin("the input");
  const std::optional<host::model::Profile> profile = read(file, &packer);
  if (!profile) return;
  if (const std::optional<host::model::Profile> packed = read(packer.finish(), nullptr)) {
    test::require(packed->measures.front().size() == profile->measures.front().size(),
                  "packing keeps every sample");
  }
}

}  // namespace
}  // namespace flame

// NOLINTNEXTLINE(readability-identifier-naming)
extern "C" int LLVMFuzzerTestOneInput(const uint8_t* data, size_t size) {
  const std::string_view input = flame::test::as_text(data, size);
  if (flame::wire::Analysis analysis; input.starts_with(flame::wire::kMagic)) {
    flame::read_and_pack(input);
  } else if (analysis.ParseFromArray(data, static_cast<int>(size))) {
    flame::read_and_pack(flame::recording_for(analysis, size % 2 == 0));
  }
  return 0;
}
