#include "host/support/output_file.h"

#include <unistd.h>

#include <boost/algorithm/string/case_conv.hpp>
#include <fstream>

#include "proto/error.h"

namespace flame {
namespace {

namespace fs = std::filesystem;

void write_in_place(const fs::path& path, const std::string& failure,
                    const std::function<void(std::ostream&)>& write) {
  std::ofstream out(path, std::ios::binary);
  if (!out) throw errno_error(failure);
  write(out);
  out.close();
  if (!out) throw errno_error(failure);
}

}  // namespace

void write_file(const fs::path& path, const std::function<void(std::ostream&)>& write) {
  const std::string failure = "cannot write " + path.string();
  std::error_code ignored;
  const fs::file_status status = fs::status(path, ignored);
  // Renaming over /dev/stdout or a pipe would replace it.
  if (fs::exists(status) && !fs::is_regular_file(status)) {
    write_in_place(path, failure, write);
    return;
  }
  const fs::path target = fs::exists(status) ? fs::canonical(path) : path;
  const fs::path partial = target.string() + ".partial" + std::to_string(getpid());
  try {
    write_in_place(partial, failure, write);
    if (fs::exists(status)) fs::permissions(partial, status.permissions(), ignored);
    if (rename(partial.c_str(), target.c_str()) != 0) throw errno_error(failure);
  } catch (...) {
    fs::remove(partial, ignored);
    throw;
  }
}

std::string lower_case_extension(const fs::path& path) {
  return boost::algorithm::to_lower_copy(path.extension().string());
}

}  // namespace flame
