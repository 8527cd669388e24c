#include "host/profiling/import/perf_data/perf_data_reader.h"
#include "tests/fuzz/importing.h"
#include "tests/host/profiling/import/perf_data/perf_file.h"

using namespace flame;
using namespace flame::test;

namespace {

std::optional<host::model::Profile> read(std::string_view bytes) {
  host::perf_data::PerfDataReader reader("perf.data", {.host_root = std::nullopt});
  return try_import(reader, bytes);
}

// Compressed, the same records must give the same samples.
void read_records(std::string_view records) {
  PerfFile file{.events = {software_event(0, PERF_SAMPLE_CALLCHAIN), software_event(2)},
                .data = std::string(records)};
  const std::optional<host::model::Profile> plain = read(file.file_form());
  file.data = compressed(file.data, records.size() % 2 == 0 ? 81 : 83);
  const std::optional<host::model::Profile> unpacked = read(file.file_form());
  const bool may_be_compressed_twice = records.find_first_of("\x51\x53") != std::string_view::npos;
  if (!plain || may_be_compressed_twice) return;
  require(unpacked && plain->measures[0].weight == unpacked->measures[0].weight,
          "compression changes nothing");
}

}  // namespace

// A whole file or, without the magic, records for one.
extern "C" int LLVMFuzzerTestOneInput(const uint8_t* data, size_t size) {
  const std::string_view bytes = as_text(data, size);
  if (host::perf_data::is_perf_data(bytes)) {
    read(bytes);
  } else {
    read_records(bytes);
  }
  return 0;
}
