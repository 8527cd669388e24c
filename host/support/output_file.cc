#include "host/support/output_file.h"

#include <fcntl.h>
#include <unistd.h>

#include <fstream>

#include "common/base/error.h"
#include "common/base/unique_fd.h"
#include "common/wire/packet.h"
#include "common/wire/recording_file.h"
#include "host/support/text.h"

namespace flame::host::support {
namespace {

namespace fs = std::filesystem;

void write_in_place(const fs::path& path, const std::string& failure,
                    const std::function<void(std::ostream&)>& write) {
  std::ofstream out(path, std::ios::binary | std::ios::app);
  if (!out) throw base::errno_error(failure);
  write(out);
  out.close();
  if (!out) throw base::errno_error(failure);
}

}  // namespace

bool holds_measurements(const fs::path& path) {
  if (std::error_code ignored; !fs::is_regular_file(path, ignored)) return false;
  std::string start(64 << 10, '\0');
  start.resize(
      std::ifstream(path, std::ios::binary).read(start.data(), std::ssize(start)).gcount());
  if (start.size() < wire::kMagic.size()) return false;
  if (start.starts_with("\x1f\x8b")) {  // Packed, so only its name tells.
    const std::string extension =
        lower_case_extension(lower_case_extension(path) == ".gz" ? path.stem() : path);
    return extension == ".flame" || extension == ".bench";
  }
  return wire::starts_like_recording(start) || start.starts_with("PERFILE2") ||
         start.starts_with(std::string_view("gmon\1\0\0\0", 8));
}

void write_file(const fs::path& path, const std::function<void(std::ostream&)>& write) {
  const std::string failure = "cannot write " + path.string();
  if (holds_measurements(path))
    throw base::Error(failure + ": it holds measurements; move it away");
  if (wire::is_written_in_place(path)) return write_in_place(path, failure, write);
  std::error_code ignored;
  const fs::file_status earlier = fs::status(path, ignored);
  const fs::path target = fs::exists(earlier) ? fs::canonical(path) : path;
  const fs::path partial = target.string() + ".partial" + std::to_string(getpid());
  // Made again, so that a link of that name leads nowhere.
  unlink(partial.c_str());
  const base::UniqueFd file(open(partial.c_str(), O_WRONLY | O_CLOEXEC | O_CREAT | O_EXCL,
                                 fs::exists(earlier) ? 0600 : 0666));
  if (!file) throw base::errno_error(failure);
  try {
    write_in_place(partial, failure, write);
    if (fs::exists(earlier)) {
      fs::permissions(partial, earlier.permissions(), ignored);
      // Some file systems tell of a full disk only now.
      if (const int code = wire::sync_data(file.get())) throw base::errno_error(failure, code);
    }
    if (rename(partial.c_str(), target.c_str()) != 0) throw base::errno_error(failure);
  } catch (...) {
    fs::remove(partial, ignored);
    throw;
  }
}

std::string lower_case_extension(const fs::path& path) {
  return ascii_lower(path.extension().string());
}

}  // namespace flame::host::support
