#pragma once

#include <sys/mman.h>

#include <memory>
#include <string_view>

#include "agent/target/processes.h"
#include "common/base/unique_fd.h"

// Memory that a program shares with the agent, for its spans or its heap. It is a sealed memfd,
// which the program announces by a mapping, the marker. It may write anything there at any time.
namespace flame::agent::marked_memory {

// A marker's path goes on with the number of its memory's layout.
inline constexpr std::string_view kSpanMarker = "/memfd:flame_span.";
inline constexpr std::string_view kHeapMarker = "/memfd:flameheap.";

inline bool is_marker(const target::CodeMapping& mapping) {
  return mapping.path.starts_with(kSpanMarker) || mapping.path.starts_with(kHeapMarker);
}
// Whether the memfd has this name, and so a layout that this agent knows.
bool is_named(const target::CodeMapping& marker, std::string_view name);

// Opens anew the file behind a descriptor. Fails unless it is the marker's, of that size for good.
base::UniqueFd reopen(const base::UniqueFd& place, const target::CodeMapping& marker, size_t bytes);
// The same, by way of /proc.
base::UniqueFd open_in_process(const target::CodeMapping& marker, size_t bytes);

void* map_bytes(const base::UniqueFd& file, size_t bytes);

struct Unmap {
  template <typename Layout>
  void operator()(Layout* memory) const {
    ::munmap(memory, sizeof *memory);
  }
};
template <typename Layout>
using Mapped = std::unique_ptr<Layout, Unmap>;

// Null on failure.
template <typename Layout>
Mapped<Layout> map(const base::UniqueFd& file) {
  return Mapped<Layout>(static_cast<Layout*>(map_bytes(file, sizeof(Layout))));
}

}  // namespace flame::agent::marked_memory
