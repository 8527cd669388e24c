#include "host/profiling/input/input_formats.h"

#include <type_traits>

#include "common/wire/packet.h"
#include "host/profiling/import/gmon/gmon_reader.h"
#include "host/profiling/import/perf_data/perf_data_reader.h"
#include "host/profiling/import/pprof/pprof_reader.h"
#include "host/profiling/import/text/bpftrace_reader.h"
#include "host/profiling/import/text/folded_reader.h"
#include "host/profiling/import/text/perf_script_reader.h"

namespace flame::host::input {
namespace {

std::unique_ptr<model::Importer> make_recording_importer(const Input& input) {
  return std::make_unique<flame_file::RecordingImporter>(input.source, input.paths,
                                                         input.for_recording);
}

bool is_anything(std::string_view /*start*/) {
  return true;
}

template <typename Reader>
std::unique_ptr<model::Importer> make(const Input& input) {
  if constexpr (std::is_constructible_v<Reader, std::string, binaries::SearchPaths>) {
    return std::make_unique<Reader>(input.source, input.paths);
  } else {
    return std::make_unique<Reader>(input.source);
  }
}

template <auto kMake>
std::unique_ptr<model::Importer> make_text(const Input& input) {
  return kMake(input.source);
}

constexpr InputFormat kFormats[] = {
    // Those with a magic number.
    {".flame recordings", wire::starts_like_recording, make_recording_importer},
    {"perf.data", perf_data::is_perf_data, make<perf_data::PerfDataReader>},
    {"gmon.out", gmon::is_gmon, make<gmon::GmonReader>},

    // Binary ones without. They must not claim text, which may start with any blank.
    {"pprof", pprof::is_pprof, make<pprof::PprofReader>},

    // Text. bpftrace can print its frames as perf does.
    {"bpftrace's stack maps", text::is_bpftrace, make_text<text::make_bpftrace_reader>},
    {"perf script text", text::is_perf_script, make_text<text::make_perf_script_reader>},
    {"folded stacks", is_anything, make<text::FoldedReader>},
};

}  // namespace

std::span<const InputFormat> input_formats() {
  return kFormats;
}

}  // namespace flame::host::input
