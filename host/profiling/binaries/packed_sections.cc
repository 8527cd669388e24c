#include "host/profiling/binaries/packed_sections.h"

#include <elfutils/libdwelf.h>
#include <libdeflate.h>
#include <lzma.h>
#include <sys/mman.h>
#include <zstd.h>

#include <algorithm>
#include <atomic>
#include <future>

#include "common/base/error.h"
#include "host/support/cores.h"
#include "host/support/units.h"

namespace flame::host::binaries {
namespace {

constexpr uint32_t kCompressedWithZstd = 2;  // ELFCOMPRESS_ZSTD
// These bound the memory that a small file from a board can ask for.
constexpr uint64_t kMaxRatio = 1024;
constexpr uint64_t kMaxFileRatio = 32;  // Real DWARF packs to between a third and a tenth.
constexpr uint64_t kAlwaysAllowedBytes = 1 << 20;
constexpr uint64_t kMaxUnpackedBytes = uint64_t{4} << 30;
constexpr uint64_t kMaxMiniDebugInfoBytes = 128 << 20;
constexpr size_t kMaxHelpers = 3;  // Few sections are large.
constexpr size_t kBytesWorthAThread = 256 << 10;

struct PackedSection {
  Section section;
  bool is_zstd = false;
  std::string_view packed;
  std::span<char> plain;  // Empty if there is nothing to unpack.
  bool is_sound = false;
};

uint64_t unpacked_limit(uint64_t file_bytes) {
  return std::min(kAlwaysAllowedBytes + file_bytes * kMaxFileRatio, kMaxUnpackedBytes);
}

// 0 for one that is not packed.
uint64_t unpacked_bytes(Elf_Scn* section, const GElf_Shdr& header) {
  if ((header.sh_flags & SHF_COMPRESSED) != 0) {
    GElf_Chdr packing;
    return gelf_getchdr(section, &packing) != nullptr ? packing.ch_size : 0;
  }
  return std::max<ssize_t>(dwelf_scn_gnu_compressed_size(section), 0);
}

bool is_never_read(std::string_view section) {
  return section.starts_with(".debug_loc") || section.starts_with(".debug_mac");
}

// Not in huge pages. A virtual machine hands free ones back to its host, and getting one again can
// take longer than filling it.
std::span<char> allocate(size_t bytes, SectionBuffers& buffers) {
  void* memory = buffers.emplace_back(std::malloc(bytes), &std::free).get();
  return {static_cast<char*>(memory), memory != nullptr ? bytes : 0};
}

// Takes the page faults of the thread that is filling it. Before Linux 5.14 this does nothing.
void fault_in(std::span<char> memory, const std::atomic<bool>& is_filled) {
  constexpr int kPopulateWrite = 23;        // MADV_POPULATE_WRITE
  constexpr size_t kStepBytes = 256 << 10;  // A call keeps other threads from mapping memory.
  void* step = memory.data();
  size_t left = memory.size();
  while (!is_filled && std::align(kStepBytes, kStepBytes, step, left) != nullptr &&
         madvise(step, kStepBytes, kPopulateWrite) == 0) {
    step = static_cast<char*>(step) + kStepBytes;
    left -= kStepBytes;
  }
}

bool unpack(bool is_zstd, std::string_view packed, std::span<char> plain) {
  if (is_zstd) {
    return ZSTD_decompress(plain.data(), plain.size(), packed.data(), packed.size()) ==
           plain.size();
  }
  const std::unique_ptr<libdeflate_decompressor, decltype(&libdeflate_free_decompressor)> inflater(
      libdeflate_alloc_decompressor(), &libdeflate_free_decompressor);
  return inflater &&
         libdeflate_zlib_decompress(inflater.get(), packed.data(), packed.size(), plain.data(),
                                    plain.size(), nullptr) == LIBDEFLATE_SUCCESS;
}

PackedSection prepare(Elf* elf, const Section& section, const GElf_Chdr& packing,
                      SectionBuffers& buffers) {
  PackedSection job{section, packing.ch_type == kCompressedWithZstd};
  const Elf_Data* raw = elf_rawdata(section.handle, nullptr);
  const size_t skipped = gelf_fsize(elf, ELF_T_CHDR, 1, EV_CURRENT);
  if (elf_getdata(section.handle, nullptr) == nullptr || raw == nullptr || raw->d_size < skipped ||
      packing.ch_size > kAlwaysAllowedBytes + raw->d_size * kMaxRatio) {
    return job;
  }
  job.is_sound = packing.ch_size == 0 || (!job.is_zstd && is_never_read(section.name));
  if (job.is_sound) return job;
  job.packed = {static_cast<const char*>(raw->d_buf) + skipped, raw->d_size - skipped};
  job.plain = allocate(packing.ch_size, buffers);
  return job;
}

// A section is one stream, and .debug_info takes longer than the rest together. So this thread
// starts on it at once, and keeps a core to itself.
void unpack_all(std::vector<PackedSection>& jobs) {
  if (jobs.empty()) return;
  std::ranges::stable_sort(jobs, std::greater(), [](const auto& job) { return job.packed.size(); });
  const auto run = [](PackedSection& job) {
    if (!job.plain.empty()) job.is_sound = unpack(job.is_zstd, job.packed, job.plain);
  };
  std::atomic<size_t> next = 1;
  const auto run_the_rest = [&] {
    for (size_t index = next++; index < jobs.size(); index = next++) run(jobs[index]);
  };
  std::atomic<bool> has_largest = false;
  const auto help = [&](bool is_first) {
    if (is_first) fault_in(jobs[0].plain, has_largest);
    run_the_rest();
  };
  const size_t wanted = std::min(jobs[0].plain.size() / kBytesWorthAThread, kMaxHelpers);
  std::vector<std::future<void>> helpers(std::min(wanted, support::usable_cores() - 1));
  for (auto& helper : helpers) helper = std::async(help, &helper == &helpers.front());
  run(jobs[0]);
  has_largest = true;
  run_the_rest();
}

std::string unpack_xz(const Elf_Data& packed, uint64_t max_bytes) {
  constexpr size_t kStepBytes = 256 << 10;
  lzma_stream stream = LZMA_STREAM_INIT;
  const std::unique_ptr<lzma_stream, decltype(&lzma_end)> owner(&stream, lzma_end);
  lzma_ret status = lzma_stream_decoder(&stream, kMaxMiniDebugInfoBytes, 0);
  stream.next_in = static_cast<const uint8_t*>(packed.d_buf);
  stream.avail_in = packed.d_size;
  std::string plain;
  while (status == LZMA_OK) {
    if (stream.total_out >= max_bytes) {
      throw base::Error("its .gnu_debugdata unpacks to more than " + support::size_text(max_bytes) +
                        "; the limit is 128 MiB, and less for a board's small file");
    }
    plain.resize(stream.total_out + kStepBytes);
    stream.next_out = reinterpret_cast<uint8_t*>(plain.data()) + stream.total_out;
    stream.avail_out = kStepBytes;
    status = lzma_code(&stream, LZMA_FINISH);
  }
  if (status != LZMA_STREAM_END) throw base::Error("its .gnu_debugdata is damaged, or is not xz");
  plain.resize(stream.total_out);
  return plain;
}

}  // namespace

bool show_as_plain(Section section, std::span<char> plain) {
  for (Elf_Data* view :
       {elf_getdata(section.handle, nullptr), elf_rawdata(section.handle, nullptr)}) {
    view->d_buf = plain.data();
    view->d_size = plain.size();
    view->d_type = ELF_T_BYTE;
  }
  section.header.sh_flags &= ~uint64_t{SHF_COMPRESSED};
  section.header.sh_size = plain.size();
  return gelf_update_shdr(section.handle, &section.header) != 0;
}

void check_section_sizes(Elf* elf, uint64_t file_bytes) {
  uint64_t left = unpacked_limit(file_bytes);
  const auto spend = [&](uint64_t bytes) {
    if (bytes > left) {
      throw base::Error("its sections unpack to more than the limit of " +
                        std::to_string(kMaxFileRatio) +
                        " times its size, or 4 GiB; if you trust it, give it with -s");
    }
    left -= bytes;
  };
  for (Elf_Scn* section = nullptr; (section = elf_nextscn(elf, section)) != nullptr;) {
    GElf_Shdr header;
    if (gelf_getshdr(section, &header) == nullptr || header.sh_type == SHT_NOBITS) continue;
    spend(std::min(header.sh_size, file_bytes));  // Many sections can share the same bytes.
    spend(unpacked_bytes(section, header));
  }
}

bool unpack_debug_sections(Elf* elf, SectionBuffers& buffers) {
  std::vector<PackedSection> jobs;
  for (const Section& section : sections_of(elf)) {
    GElf_Chdr packing;
    if ((section.header.sh_flags & SHF_COMPRESSED) != 0 &&
        gelf_getchdr(section.handle, &packing) != nullptr &&
        (packing.ch_type == kCompressedWithZstd ||
         (packing.ch_type == ELFCOMPRESS_ZLIB && section.name.starts_with(".debug_")))) {
      jobs.push_back(prepare(elf, section, packing, buffers));
    }
  }
  unpack_all(jobs);
  bool is_sound = true;
  for (const PackedSection& job : jobs) {
    const bool is_plain = job.is_sound && show_as_plain(job.section, job.plain);
    is_sound &= is_plain || !job.is_zstd;
  }
  return is_sound;
}

std::shared_ptr<ElfFile> open_mini_debug_info(const ElfFile& file) {
  for (const Section& section : sections_of(file.elf())) {
    if (section.name != ".gnu_debugdata") continue;
    const Elf_Data* packed = elf_rawdata(section.handle, nullptr);
    if (packed == nullptr || packed->d_buf == nullptr) return nullptr;
    const uint64_t allowed =
        file.is_from_board() ? unpacked_limit(file.image().size()) : UINT64_MAX;
    auto mini = ElfFile::from_memory(unpack_xz(*packed, std::min(allowed, kMaxMiniDebugInfoBytes)),
                                     file.name() + " (.gnu_debugdata)");
    // By the outer file's size, or the two limits would multiply.
    if (file.is_from_board()) check_section_sizes(mini->elf(), file.image().size());
    return mini;
  }
  return nullptr;
}

}  // namespace flame::host::binaries
