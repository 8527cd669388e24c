// How long -s takes over a build tree, as ratios to find(1) listing the same tree.
// Usage: indexing_bench [TREE]. Without one it makes a tree of 100,000 files.
#include <sys/resource.h>

#include <algorithm>
#include <array>
#include <cstdio>
#include <functional>

#include "host/profiling/binaries/elf_index.h"
#include "tests/support/files.h"
#include "tests/support/process.h"

namespace flame {
namespace {

namespace fs = std::filesystem;

constexpr int kDirectories = 5000;
constexpr int kFilesInDirectory = 20;
constexpr int kRepeats = 5;

// Of each 20 files, 1 is ELF, 7 must be opened to know that they are not, and 12 are sources.
void make_tree(const fs::path& root) {
  const std::string program_start = test::read_file("/proc/self/exe").substr(0, 4096);
  for (int directory = 0; directory < kDirectories; ++directory) {
    const fs::path path = root / std::to_string(directory / 50) / std::to_string(directory);
    test::write_file(path / "program", program_start);
    for (int file = 1; file < kFilesInDirectory; ++file) {
      test::write_file(path / ("file" + std::to_string(file) + (file < 8 ? "" : ".c")), "text\n");
    }
  }
}

// With that of children. Unlike the time on the wall, it leaves out other work on the machine.
double processor_time_s() {
  double total_s = 0;
  for (const auto who : {RUSAGE_SELF, RUSAGE_CHILDREN}) {
    rusage usage{};
    ::getrusage(who, &usage);
    for (const timeval& time : {usage.ru_utime, usage.ru_stime}) {
      total_s += static_cast<double>(time.tv_sec) + static_cast<double>(time.tv_usec) * 1e-6;
    }
  }
  return total_s;
}

double median_s(const std::function<void()>& work) {
  std::array<double, kRepeats> times_s{};
  for (double& time_s : times_s) {
    const double start_s = processor_time_s();
    work();
    time_s = processor_time_s() - start_s;
  }
  std::ranges::sort(times_s);
  return times_s[kRepeats / 2];
}

void measure(const fs::path& tree, const fs::path& store) {
  const double find_s = median_s([&] { test::output_of({"find", tree, "-name", "absent"}); });
  const auto print = [&](const char* name, double time_s) {
    std::printf("%-20s %8.1f ms  %5.2f x find\n", name, time_s * 1e3, time_s / find_s);
  };
  const auto open_index = [&] {
    return host::binaries::TreeIndex(tree, host::binaries::Symlinks::kFollow, store);
  };
  print("find", find_s);
  print("first run", median_s([&] {
          fs::remove_all(store);
          open_index().refresh();
        }));
  print("later run, a miss", median_s([&] { open_index().refresh(); }));
  print("later run, all hits", median_s([&] { open_index(); }));
  std::printf("%zu ELF files\n", open_index().files().size());
}

}  // namespace
}  // namespace flame

int main(int argc, char** argv) {
  const flame::test::TempDir directory;
  if (argc < 2) flame::make_tree(directory / "tree");
  flame::measure(argc < 2 ? directory / "tree" : argv[1], directory / "indexes");
}
