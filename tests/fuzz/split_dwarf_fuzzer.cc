// An input is a .dwp package or a .dwo file, which is offered to two programs that lack theirs.

#include <unistd.h>

#include <filesystem>
#include <fstream>

#include "host/profiling/binaries/split_dwarf.h"
#include "host/profiling/symbolize/symbolizer.h"

using namespace flame;

extern "C" int LLVMFuzzerTestOneInput(const uint8_t* data, size_t size) {
  const char* variable = std::getenv("HOME");
  const std::filesystem::path home = variable != nullptr ? variable : "";
  const std::filesystem::path input = home / ("input-" + std::to_string(::getpid()));
  std::ofstream(input, std::ios::binary)
      .write(reinterpret_cast<const char*>(data), static_cast<std::streamsize>(size));
  for (const char* name : {"gnu.so", "standard.so"}) {
    const auto program = host::binaries::ElfFile::open(home / name);
    if (!program->split_dwarf().offer(input)) continue;
    host::symbolize::Symbolizer symbolizer({program, {program}});
    for (const base::LoadSegment& segment : program->identity().segments) {
      for (uint64_t at = 0; segment.executable && at < segment.file_bytes; at += 8) {
        for (const auto& frame : symbolizer.symbolize(segment.link_address + at)) {
          if (frame.function.empty()) std::abort();
        }
      }
    }
  }
  std::filesystem::remove(input);
  return 0;
}
