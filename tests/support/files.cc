#include "tests/support/files.h"

#include <cstdlib>
#include <fstream>
#include <sstream>

#include "common/base/error.h"

namespace flame::test {

TempDir::TempDir() {
  std::string name = std::filesystem::temp_directory_path() / "flame-test-XXXXXX";
  if (mkdtemp(name.data()) == nullptr) throw base::errno_error("cannot create " + name);
  path_ = name;
}

TempDir::~TempDir() {
  std::error_code ignored;
  std::filesystem::remove_all(path_, ignored);
}

std::string read_file(const std::filesystem::path& path) {
  std::ifstream file(path, std::ios::binary);
  if (!file) throw base::errno_error("cannot open " + path.string());
  std::ostringstream bytes;
  bytes << file.rdbuf();
  return std::move(bytes).str();
}

void write_file(const std::filesystem::path& path, std::string_view bytes) {
  if (path.has_parent_path()) std::filesystem::create_directories(path.parent_path());
  std::ofstream file(path, std::ios::binary);
  if (!(file << bytes << std::flush)) throw base::errno_error("cannot write " + path.string());
}

}  // namespace flame::test
