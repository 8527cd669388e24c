#include <sstream>

#include "host/profiling/input/gzip_reader.h"
#include "host/profiling/input/input_reader.h"
#include "host/profiling/import/pprof/pprof_reader.h"
#include "host/profiling/export/pprof_writer.h"
#include "tests/fuzz/importing.h"

using namespace flame;
using namespace flame::test;

extern "C" int LLVMFuzzerTestOneInput(const uint8_t* data, size_t size) {
  const SearchPaths paths{.host_root = std::nullopt};
  const std::string_view bytes = as_text(data, size);
  is_pprof(bytes);
  if (InputReader unpacker("in.pb.gz", paths); is_gzip(bytes)) try_import(unpacker, bytes);
  PprofReader reader("in.pb", paths);
  const std::optional<Profile> profile = try_import(reader, bytes);
  if (!profile) return 0;

  std::ostringstream out;
  try {
    write_pprof(out, *profile, profile->measures[0]);
  } catch (const Error&) {
    return 0;  // Past 63 bits.
  }
  InputReader again("out.pb.gz", paths);
  const std::optional<Profile> back = try_import(again, out.str());
  require(back.has_value(), "an export is read");
  require(total_weight(back->measures[0]) == total_weight(profile->measures[0]),
          "an export keeps the weight");
  return 0;
}
