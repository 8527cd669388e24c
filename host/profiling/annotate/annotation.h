#pragma once

#include <cstdint>
#include <iosfwd>
#include <map>
#include <optional>
#include <string>
#include <vector>

#include "host/profiling/annotate/objdump.h"
#include "host/profiling/annotate/source_tree.h"
#include "host/profiling/model/profile.h"
#include "host/profiling/symbolize/symbolizer.h"

namespace flame::host::annotate {

// A sample counts once, at its innermost call of the function, so the parts add up to the whole.
struct Cost {
  uint64_t self = 0;     // As in a report.
  uint64_t inlined = 0;  // In callees that were inlined here.
  uint64_t calls = 0;    // In other callees, and in the kernel.

  uint64_t total() const { return self + inlined + calls; }
  void add(const Cost& other);
};

struct Place {
  std::string file;  // Lexically normal; empty where unknown.
  uint32_t line = 0;

  bool operator==(const Place&) const = default;
  bool operator<(const Place& other) const {
    return file != other.file ? file < other.file : line < other.line;
  }
};

Place make_place(const std::string& file, uint32_t line);

struct AnnotatedLine {
  Cost cost;
  std::optional<std::string> text;  // Printable.
};

struct AnnotatedInstruction {
  uint64_t address = 0;
  std::string text;
  Place place;                 // In the annotated function: for inlined code, the calling line.
  std::string inlined_callee;  // The innermost; empty for the function's own code.
  std::string symbol;          // That holds it: the function, a clone, a part or a caller.
  Cost cost;
};

// One definition in one binary, over all its clones, parts and inlined copies.
struct AnnotatedFunction {
  std::string name;
  model::ModuleId module = model::kNoModule;
  Place definition;
  symbolize::SourceFrame source;  // As the symbolizer has it, at one of its addresses.
  Cost cost;
  std::map<uint64_t, Cost> sampled_addresses;
  std::map<Place, AnnotatedLine> lines;            // Those with code, and a few around them.
  std::vector<AnnotatedInstruction> instructions;  // By address; none without an objdump.
};

struct Annotation {
  std::vector<AnnotatedFunction> functions;  // Hottest first; at least one.
  std::vector<model::Warning> warnings;
};

struct AnnotationRequest {
  std::string function;
  std::vector<std::string> binaries;  // Only in these, by the end of their paths.
  std::string file;                   // Only defined in this one, likewise.
  ObjdumpOptions objdump;
};

// Throws Error if no sampled function fits the request, or none has a file with its code.
Annotation annotate(const model::Profile& profile, const model::Measure& measure,
                    const AnnotationRequest& request, const SourceTree& sources);

// Those with samples, hottest first.
std::vector<Place> hottest_lines(const AnnotatedFunction& function);

enum class ListingOrder { kBySource, kByAddress };

void write_annotation_text(std::ostream& out, const model::Profile& profile,
                           const model::Measure& measure, const Annotation& annotation,
                           ListingOrder order);

void write_annotation_json(std::ostream& out, const model::Profile& profile,
                           const model::Measure& measure, const Annotation& annotation);

}  // namespace flame::host::annotate
