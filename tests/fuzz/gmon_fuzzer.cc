#include <filesystem>

#include "host/profiling/import/gmon/gmon_file.h"
#include "host/profiling/import/gmon/gmon_reader.h"
#include "tests/fuzz/importing.h"

using namespace flame;
using namespace flame::test;

extern "C" int LLVMFuzzerTestOneInput(const uint8_t* data, size_t size) {
  const char* home = std::getenv("HOME");
  const std::string program = std::string(home != nullptr ? home : "") + "/program";
  require(std::filesystem::exists(program), "gmon.seeds has left its program in HOME");

  host::gmon::GmonReader reader("gmon.out", {.symbols = {program}, .host_root = std::nullopt});
  const std::optional<host::model::Profile> profile = try_import(reader, as_text(data, size));
  if (!profile) return 0;
  uint64_t time_us = 0;
  for (const host::gmon::Histogram& histogram :
       host::gmon::parse("gmon.out", as_text(data, size)).histograms) {
    for (const uint64_t ticks : histogram.bins) time_us += ticks * 1'000'000 / histogram.rate_hz;
  }
  require(host::model::total_weight(profile->measures[0]) == time_us,
          "the stacks weigh what the ticks do");
  return 0;
}
