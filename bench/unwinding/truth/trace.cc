#include "bench/unwinding/truth/trace.h"

#include <zstd.h>

#include <cstring>
#include <fstream>

#include "common/base/error.h"

namespace flame::truth {
namespace {

// Lists the fields once, for a Writer or a Reader.
void transfer(auto& archive, auto& trace) {
  archive.plain(trace.arch);
  archive.plain(trace.vector_bytes);
  archive.plain(trace.steps);
  archive.array(trace.blocks);
  archive.size(trace.modules);
  for (auto& module : trace.modules) {
    archive.array(module.path);
    archive.plain(module.bias);
    archive.array(module.image);
  }
  archive.size(trace.states);
  for (auto& state : trace.states) {
    archive.plain(state.registers.values);
    archive.array(state.blocks);
    archive.array(state.stack);
    archive.array(state.destination);
    archive.array(state.other_roots);
    archive.plain(state.finished_root);
    archive.plain(state.has_left_its_stack);
  }
}

struct Writer {
  std::string bytes;

  void copy(const void* from, size_t count) { bytes.append(static_cast<const char*>(from), count); }
  void plain(const auto& value) { copy(&value, sizeof value); }
  void size(const auto& items) { plain(items.size()); }
  void array(const auto& items) {
    size(items);
    copy(items.data(), items.size() * sizeof items[0]);
  }
};

struct Reader {
  std::string_view bytes;

  void copy(void* to, size_t count) {
    if (count > bytes.size()) throw base::Error("the trace is cut short");
    bytes.remove_prefix(bytes.copy(static_cast<char*>(to), count));
  }
  void plain(auto& value) { copy(&value, sizeof value); }
  void size(auto& items) {
    size_t count = 0;
    plain(count);
    items.resize(std::min(count, bytes.size()));
  }
  void array(auto& items) {
    size(items);
    copy(items.data(), items.size() * sizeof items[0]);
  }
};

}  // namespace

std::string Trace::memory_of(const State& state) const {
  std::string memory;
  for (const uint32_t block : state.blocks) memory.append(blocks, block * kBlockBytes, kBlockBytes);
  return memory.erase(0, state.registers[arch::arch_info(arch).sp] % kBlockBytes);
}

void save(const Trace& trace, const std::filesystem::path& path) {
  Writer writer;
  transfer(writer, trace);
  std::string packed(ZSTD_compressBound(writer.bytes.size()), '\0');
  packed.resize(
      ZSTD_compress(packed.data(), packed.size(), writer.bytes.data(), writer.bytes.size(), 1));
  if (!(std::ofstream(path) << packed << std::flush))
    throw base::errno_error("cannot write " + path.string());
}

Trace load(const std::filesystem::path& path) {
  std::string packed(std::filesystem::file_size(path), '\0');
  std::ifstream(path).read(packed.data(), packed.size());
  const uint64_t size = ZSTD_getFrameContentSize(packed.data(), packed.size());
  std::string bytes(size < ZSTD_CONTENTSIZE_ERROR ? size : 0, '\0');
  if (ZSTD_decompress(bytes.data(), bytes.size(), packed.data(), packed.size()) != size)
    throw base::Error(path.string() + " is no trace");
  Trace trace;
  Reader reader{bytes};
  transfer(reader, trace);
  return trace;
}

}  // namespace flame::truth
