#pragma once

#include <string>
#include <string_view>
#include <vector>

#include "host/profiling/model/importer.h"
#include "host/profiling/model/profile_builder.h"

namespace flame::host::text {

// The base of the text readers: splits lines with any line ending, and numbers them in messages.
class TextImporter : public model::Importer {
 public:
  static constexpr size_t kMaxLineBytes = 16 << 20;

  void feed(std::string_view bytes) final;
  model::Profile finish() final;

 protected:
  static constexpr size_t kMaxSkipsListed = 20;

  // `source` names the input in messages.
  explicit TextImporter(std::string source);

  virtual void read_line(std::string_view line) = 0;
  // Completes the builder's profile after the last line.
  virtual void complete() = 0;
  [[noreturn]] virtual void refuse_input(std::string_view why) const;

  // Warns: "skipped line 3 of FILE `why`: `line`".
  void skip(size_t line_number, std::string_view line, std::string_view why);
  // Throws Error: "line 3 of FILE (`line`) `why`".
  [[noreturn]] void refuse(size_t line_number, std::string_view line, std::string_view why) const;
  // Throws Error past 64 bits.
  void add_weight(uint64_t& total, uint64_t weight, std::string_view line) const;
  // Throw Error past kMaxStackDepth and kMaxViews. `kind` is "events" or "maps".
  void check_depth(size_t frames) const;
  void check_views(size_t views, std::string_view kind) const;

  const std::string& source() const { return source_; }
  size_t line_number() const { return line_number_; }
  size_t skipped() const { return skipped_; }
  model::ProfileBuilder& builder() { return builder_; }

 private:
  std::string_view read_plain_lines(std::string_view bytes);
  std::string_view read_any_line(std::string_view bytes);
  void end_line();

  std::string source_;
  model::ProfileBuilder builder_;
  std::string line_;
  size_t line_number_ = 1;
  bool after_carriage_return_ = false;
  size_t skipped_ = 0;
};

// The start of an input as read_line() would get it, without the empty lines.
std::vector<std::string> first_lines(std::string_view start);

// The two ends of a long line, for a message.
std::string excerpt(std::string_view line);

}  // namespace flame::host::text
