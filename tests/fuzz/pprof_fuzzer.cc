#include <sstream>

#include "host/profiling/export/pprof_writer.h"
#include "host/profiling/import/pprof/pprof_reader.h"
#include "host/profiling/input/gzip_reader.h"
#include "host/profiling/input/input_reader.h"
#include "tests/fuzz/importing.h"

using namespace flame;
using namespace flame::test;

extern "C" int LLVMFuzzerTestOneInput(const uint8_t* data, size_t size) {
  const host::binaries::SearchPaths paths{.host_root = std::nullopt};
  const std::string_view bytes = as_text(data, size);
  host::pprof::is_pprof(bytes);
  if (host::input::InputReader unpacker("in.pb.gz", paths); host::input::is_gzip(bytes))
    try_import(unpacker, bytes);
  host::pprof::PprofReader reader("in.pb", paths);
  const std::optional<host::model::Profile> profile = try_import(reader, bytes);
  if (!profile) return 0;

  std::ostringstream out;
  try {
    host::exporter::write_pprof(out, *profile, profile->measures[0]);
  } catch (const base::Error&) {
    return 0;  // Past 63 bits.
  }
  host::input::InputReader again("out.pb.gz", paths);
  const std::optional<host::model::Profile> back = try_import(again, out.str());
  require(back.has_value(), "an export is read");
  require(host::model::total_weight(back->measures[0]) ==
              host::model::total_weight(profile->measures[0]),
          "an export keeps the weight");
  return 0;
}
