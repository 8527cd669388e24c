#pragma once

#include <filesystem>
#include <functional>
#include <ostream>
#include <string>

namespace flame::host::support {

// Writes beside `path` and then renames, so that a failure leaves an earlier file as it was.
// Throws Error if the file cannot be written whole, or holds measurements.
void write_file(const std::filesystem::path& path, const std::function<void(std::ostream&)>& write);

// True for a recording, a .bench file, a perf.data or a gmon.out, which cannot be regenerated.
bool holds_measurements(const std::filesystem::path& path);

// ".svg" for "Run.SVG": output formats are chosen by it.
std::string lower_case_extension(const std::filesystem::path& path);

}  // namespace flame::host::support
