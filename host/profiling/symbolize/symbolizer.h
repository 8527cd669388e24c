#pragma once

#include <cstdint>
#include <memory>
#include <optional>
#include <string>
#include <vector>

#include "host/profiling/binaries/elf_file.h"

namespace flame::host::symbolize {

// What tells overloads and static functions of one name apart. It is the same for all of one
// function's clones and inlined copies. Each part is empty or 0 where it is unknown.
struct Definition {
  std::string file;  // Where the function's text begins.
  uint32_t line = 0;
  std::string parameters;  // "(char const*) const"
  bool is_local = false;   // Static, or in an anonymous namespace.

  bool operator==(const Definition&) const = default;
};

struct SourceFrame {
  std::string function;  // Demangled and qualified, without parameters, as perf prints it.
  std::string file;      // Empty where unknown.
  uint32_t line = 0;
  bool inlined = false;
  std::optional<Definition> definition;  // None for a stub, or for several functions in one.
};

// The function that the source calls at some place.
struct Callee {
  SourceFrame function;
  std::string unit_file;           // The name of the caller's source file, or of its own.
  bool is_defined_nearby = false;  // The compiler saw its body.
};

// Names the addresses of one binary. For one thread at a time.
class Symbolizer {
 public:
  explicit Symbolizer(const binaries::BinaryFiles& files);
  ~Symbolizer();

  // The function at a link-time address, then each one inlined there, outermost first. Empty
  // where no symbol covers the address: the nearest symbol before it would be a guess.
  //
  // Where identical functions were folded into one, it is the `called` one. Failing that, it is a
  // frame such as "checksum_rx or checksum_tx". Neither has another function's lines or inlining.
  std::vector<SourceFrame> symbolize(uint64_t link_address, const Callee* called = nullptr);

  bool is_folded(uint64_t link_address);
  // What symbolize() could give, for each function that has the address.
  std::vector<std::vector<SourceFrame>> symbolize_each(uint64_t link_address);
  // For the last byte of a call. Nothing where DWARF does not say.
  std::optional<Callee> callee_of(uint64_t call_address);

 private:
  struct State;
  std::unique_ptr<State> state_;
};

}  // namespace flame::host::symbolize
