#pragma once

#include <filesystem>
#include <string>
#include <string_view>

namespace flame::test {

// A fresh directory, removed with all that it holds.
class TempDir {
 public:
  TempDir();
  TempDir(const TempDir&) = delete;
  TempDir& operator=(const TempDir&) = delete;
  ~TempDir();

  const std::filesystem::path& path() const { return path_; }
  // A string, since most such paths end up on a command line.
  std::string operator/(std::string_view name) const { return path_ / name; }

 private:
  std::filesystem::path path_;
};

// Both throw flame::Error. Writing makes the directories above the file.
std::string read_file(const std::filesystem::path& path);
void write_file(const std::filesystem::path& path, std::string_view bytes);

}  // namespace flame::test
