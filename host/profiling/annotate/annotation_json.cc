#include <fmt/format.h>

#include <ostream>

#include "host/profiling/annotate/annotation.h"
#include "host/support/json.h"
#include "host/support/private_text.h"

namespace flame::host::annotate {
namespace {

support::Json row(support::Json fields, const Place& place, const Cost& cost) {
  fields["file"] = support::or_null(place.file);
  fields["line"] = place.line == 0 ? support::Json() : support::Json(place.line);
  fields["self"] = cost.self;
  fields["inlined"] = cost.inlined;
  fields["calls"] = cost.calls;
  fields["total"] = cost.total();
  return fields;
}

support::Json function_json(const model::Profile& profile, const AnnotatedFunction& function) {
  support::Json json =
      row({{"name", function.name}, {"module", profile.modules[function.module].path}},
          function.definition, function.cost);
  support::Json& lines = json["lines"] = support::Json::array();
  for (const Place& place : hottest_lines(function)) {
    const AnnotatedLine& line = function.lines.at(place);
    lines.push_back(row({{"text", support::or_null(line.text)}}, place, line.cost));
  }
  support::Json& instructions = json["instructions"] = support::Json::array();
  for (const AnnotatedInstruction& instruction : function.instructions) {
    // As text, since a kernel's addresses do not fit the numbers of most JSON readers.
    instructions.push_back(row({{"address", fmt::format("{:#x}", instruction.address)},
                                {"text", instruction.text},
                                {"symbol", instruction.symbol},
                                {"inlined_callee", support::or_null(instruction.inlined_callee)}},
                               instruction.place, instruction.cost));
  }
  return json;
}

}  // namespace

void write_annotation_json(std::ostream& out, const model::Profile& profile,
                           const model::Measure& measure, const Annotation& annotation) {
  support::Json json = {{"version", 1},
                        {"event", measure.name},
                        {"unit", measure.unit.name()},
                        {"total", model::total_weight(measure)},
                        {"warnings", support::Json::array()}};
  for (const auto* warnings : {&profile.warnings, &annotation.warnings}) {
    for (const model::Warning& warning : *warnings) {
      json["warnings"].push_back(
          {{"code", warning.code},
           {"text", support::shareable_warning(warning.code, warning.text)}});
    }
  }
  for (const AnnotatedFunction& function : annotation.functions) {
    json["functions"].push_back(function_json(profile, function));
  }
  out << support::json_text(json) << '\n';
}

}  // namespace flame::host::annotate
