#pragma once

#include <cstdint>
#include <optional>
#include <string>
#include <string_view>
#include <vector>

namespace flame::host::golang {

// Addresses are link-time addresses, and views point into the file.
struct Function {
  uint64_t start = 0;
  uint64_t end = 0;
  std::string_view name;
  bool is_top_frame = false;  // Go's own tracebacks end here.
  bool writes_sp = false;     // In a way that its table of frame sizes does not describe.
  bool is_assembly = false;
  std::string_view record;  // From its entry in the table on.
};

struct SourceFrame {
  std::string function;
  std::string_view file;  // Empty where unknown.
  uint32_t line = 0;
  uint32_t start_line = 0;  // Of the function. 0 before Go 1.20.
};

// The table that Go's runtime reads for its own tracebacks, and that stripping therefore leaves:
// .gopclntab, as Go 1.18 and later write it. It is untrusted, and read only where it is asked.
class FunctionTable {
 public:
  // What the table does not say itself, but the runtime's record of its module does.
  struct Module {
    uint64_t text_start = 0;
    std::string_view function_data;  // From the symbol go:func.* on.
  };

  // `bytes` may go on past the table's end. Nothing unless they start with a sound header.
  static std::optional<FunctionTable> parse(std::string_view bytes, Module module);

  bool has_start_lines() const { return has_start_lines_; }
  // Where the last function ends.
  uint64_t text_end() const { return start_of(function_count_); }

  // Nothing for code that no Go tool compiled, such as a cgo program's C.
  std::optional<Function> function_at(uint64_t address) const;
  // How far the stack pointer is below where it was at the function's entry. Nothing in the padding
  // after the function.
  std::optional<int32_t> frame_bytes_at(const Function& function, uint64_t address) const;
  // The function, then each one inlined at the address, outermost first. Empty where there is none.
  std::vector<SourceFrame> frames_at(uint64_t address) const;

 private:
  struct Record;

  Record record_of(const Function& function) const;
  uint64_t start_of(uint64_t index) const;
  std::optional<int32_t> value_at(uint32_t table, const Function& function, uint64_t address) const;
  SourceFrame line_at(const Function& function, uint64_t address) const;

  Module module_;
  bool has_start_lines_ = false;
  uint8_t instruction_unit_ = 1;
  uint64_t function_count_ = 0;
  std::string_view names_;
  std::string_view unit_files_;
  std::string_view file_names_;
  std::string_view values_;
  std::string_view functions_;
};

}  // namespace flame::host::golang
