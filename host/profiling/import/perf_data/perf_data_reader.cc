#include "host/profiling/import/perf_data/perf_data_reader.h"

#include <sys/stat.h>

#include <filesystem>
#include <functional>
#include <utility>

#include "common/base/error.h"
#include "host/profiling/import/perf_data/ordered_events.h"
#include "host/profiling/import/perf_data/perf_profile.h"

namespace flame::host::perf_data {
namespace {

model::Profile read_samples(const support::Spool& file, const Description& description,
                            const binaries::SearchPaths& paths) {
  PerfProfile profile(description, paths);
  OrderedEvents order(std::bind_front(&PerfProfile::apply, &profile));
  const StreamEnd end =
      read_records(file, description.data, Compressed::kUnpack, [&](const RawRecord& record) {
        if (record.type == kFinishedRound) return order.finish_round();
        if (record.type >= kHeaderAttr) return;
        if (const auto sample_id = read_sample_id(record, description))
          return order.add(record, *sample_id);
        profile.count_damaged(record);
      });
  order.finish();
  return profile.finish(end);
}

}  // namespace

bool is_perf_data(std::string_view start) {
  return start.starts_with(kMagic) || start.starts_with(kBigEndianMagic);
}

std::string perf_data_within(const std::string& input) {
  const std::filesystem::path data = std::filesystem::path(input) / "data";
  std::error_code error;
  return input != "-" && is_regular_file(data, error) ? data.string() : input;
}

PerfDataReader::PerfDataReader(std::string source, binaries::SearchPaths paths)
    : source_(std::move(source)), paths_(std::move(paths)) {}

void PerfDataReader::feed(std::string_view bytes) {
  if (file_.size() == 0) check_start(bytes, source_);
  file_.append(bytes);
}

model::Profile PerfDataReader::finish() {
  Description description = describe(file_, source_);
  if (struct stat status{}; stat(source_.c_str(), &status) == 0 && S_ISREG(status.st_mode)) {
    description.written = status.st_mtim;
  }
  try {
    return read_samples(file_, description, paths_);
  } catch (const base::Error& error) {
    throw base::Error(source_ + " cannot be read: " + error.what());
  }
}

}  // namespace flame::host::perf_data
