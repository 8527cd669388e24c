#include "host/profiling/annotate/annotation.h"

#include <fmt/format.h>

#include <algorithm>
#include <set>

#include "common/base/error.h"
#include "host/profiling/annotate/function_choice.h"
#include "host/profiling/annotate/instructions.h"
#include "host/profiling/model/plain_name.h"
#include "host/support/text.h"

namespace flame::host::annotate {
namespace {

constexpr uint32_t kContextLines = 3;

bool ends_in_path(const std::string& path, const std::string& end) {
  return path == end || path.ends_with("/" + end);
}

class Annotator {
 public:
  Annotator(const model::Profile& profile, const model::Measure& measure,
            const AnnotationRequest& request)
      : profile_(profile), request_(request), weights_(profile.stacks.size()) {
    for (size_t row = 0; row < measure.size(); ++row) {
      weights_[measure.stack[row]] += measure.weight[row];
    }
    for (auto& [identity, group] : by_identity(frames_named(profile, measure, request.function))) {
      auto [module, name, definition] = identity;
      AnnotatedFunction function{std::move(name), module, std::move(definition), group.source};
      tally(group.frames, function);
      if (function.cost.total() > 0) result_.functions.push_back(std::move(function));
    }
    std::ranges::stable_sort(result_.functions, std::greater{},
                             [](const AnnotatedFunction& f) { return f.cost.total(); });
  }

  Annotation finish(const SourceTree& sources) && {
    keep_requested();
    keep_those_with_files();
    for (AnnotatedFunction& function : result_.functions) {
      add_instructions(function);
      add_source(function, sources);
    }
    return std::move(result_);
  }

 private:
  using Identity = std::tuple<model::ModuleId, std::string, Place>;

  struct Group {
    symbolize::SourceFrame source;
    std::set<model::FrameId> frames;
  };

  BinaryCode* code_of(model::ModuleId module) {
    const binaries::BinaryFiles* files =
        module == model::kNoModule ? nullptr : profile_.modules[module].files.get();
    if (!files || files->all.empty()) return nullptr;
    return &code_.try_emplace(module, *files).first->second;
  }

  BinaryCode* code_of(const AnnotatedFunction& function) {
    return undescribed_.contains({function.module, function.name}) ? nullptr
                                                                   : code_of(function.module);
  }

  static bool has_lines(const AnnotatedFunction& function) {
    return std::ranges::any_of(function.lines, [](const auto& l) { return !l.first.file.empty(); });
  }

  std::map<Identity, Group> by_identity(const std::vector<model::FrameId>& frames) {
    std::map<Identity, Group> groups;
    for (const model::FrameId id : frames) {
      const model::Frame& frame = profile_.frames[id];
      const std::string name = model::plain_name(profile_.strings[frame.function]).name;
      const model::StringId own_name = frame.definition == model::kNoDefinition
                                           ? frame.function
                                           : profile_.definitions[frame.definition].name;
      symbolize::SourceFrame source;
      if (BinaryCode* code = code_of(frame.module); code && code->describes(frame)) {
        source = code->source_of(frame, model::plain_name(profile_.strings[own_name]).name);
      } else {
        undescribed_.emplace(frame.module, name);
        const model::Definition& known = profile_.definitions[frame.definition];
        source.definition = {profile_.strings[known.file], known.line};
      }
      Group& group = groups[{frame.module, name, defined_at(source)}];
      group.source = std::move(source);
      group.frames.insert(id);
      if (frame.kernel) kernel_modules_.insert(frame.module);
    }
    return groups;
  }

  void tally(const std::set<model::FrameId>& frames, AnnotatedFunction& function) const {
    struct Charge {
      const model::Frame* frame = nullptr;
      uint64_t Cost::*part = nullptr;
    };
    std::vector<Charge> charges(profile_.stacks.size());
    for (model::StackId stack = model::kEmptyStack + 1; stack < charges.size(); ++stack) {
      const model::StackNode& node = profile_.stacks[stack];
      const model::Frame& frame = profile_.frames[node.frame];
      Charge& charge = charges[stack] = charges[node.parent];
      if (frames.contains(node.frame)) {
        charge = {&frame, &Cost::self};
      } else {
        charge.part = frame.inlined && charge.part != &Cost::calls ? &Cost::inlined : &Cost::calls;
      }
      if (!charge.frame || weights_[stack] == 0) continue;
      Cost cost;
      cost.*charge.part = weights_[stack];
      function.cost.add(cost);
      function.sampled_addresses[charge.frame->link_address].add(cost);
      function.lines[make_place(profile_.strings[charge.frame->file], charge.frame->line)].cost.add(
          cost);
    }
  }

  std::string binary_of(const AnnotatedFunction& function) const {
    return function.module == model::kNoModule ? "[unknown]"
                                               : profile_.modules[function.module].path;
  }

  void keep_requested() {
    std::vector<std::string> places;
    std::erase_if(result_.functions, [&](const AnnotatedFunction& function) {
      const std::string binary = binary_of(function);
      // Without debug data, the symbol table may still name a static function's file.
      const std::string file = function.definition.file.empty() && function.source.definition
                                   ? function.source.definition->file
                                   : function.definition.file;
      places.push_back(support::joined({file, binary}, " in "));
      const auto is_it = [&](const std::string& end) { return ends_in_path(binary, end); };
      return (!request_.binaries.empty() && std::ranges::none_of(request_.binaries, is_it)) ||
             (!request_.file.empty() && !ends_in_path(file, request_.file));
    });
    if (result_.functions.empty()) {
      throw base::Error(fmt::format("--dsos or --file leaves no {}; it was sampled in {}",
                                    request_.function, support::joined(places)));
    }
  }

  std::string why_no_files(const AnnotatedFunction& function) const {
    const std::string binary = binary_of(function);
    if (!kernel_modules_.contains(function.module)) {
      return fmt::format(
          "{} is in {}, whose code was not found on this host{}; give the binary with -s",
          function.name, binary, code_.contains(function.module) ? " with its symbols" : "");
    }
    if (binary == "[kernel]") {
      return function.name +
             " is in the kernel; give --vmlinux FILE, the uncompressed kernel of the same build";
    }
    return fmt::format("{} is in {}; only kernel code in vmlinux itself can be annotated",
                       function.name, binary);
  }

  void keep_those_with_files() {
    std::erase_if(result_.functions, [&](const AnnotatedFunction& function) {
      if (code_of(function)) return false;
      warn("no-code", why_no_files(function));
      return !has_lines(function);
    });
    if (result_.functions.empty()) throw base::Error(result_.warnings.front().text);
  }

  void add_instructions(AnnotatedFunction& function) {
    BinaryCode* code = code_of(function);
    if (code == nullptr) return;
    try {
      function.instructions = code->instructions_of(function, request_.objdump);
    } catch (const base::Error& error) {
      warn("no-instructions",
           fmt::format("no instructions for {}: {}", binary_of(function), error.what()));
    }
    for (const AnnotatedInstruction& instruction : function.instructions) {
      function.lines.try_emplace(instruction.place);
    }
  }

  bool is_in_binary(const AnnotatedFunction& function, const std::string& file) {
    BinaryCode* code = code_of(function);
    const auto is_sampled_in_it = [&](const auto& sampled) {
      return code->names_file(sampled.first, file);
    };
    const auto is_from_it = [&](const AnnotatedInstruction& i) { return i.place.file == file; };
    return code != nullptr && (std::ranges::any_of(function.instructions, is_from_it) ||
                               std::ranges::any_of(function.sampled_addresses, is_sampled_in_it));
  }

  void add_source(AnnotatedFunction& function, const SourceTree& sources) {
    if (!has_lines(function)) {
      function.lines.clear();
      warn("no-lines", fmt::format("{} has no line numbers in {}; build it with -g, and give the "
                                   "unstripped binary or its debug file with -s",
                                   function.name, binary_of(function)));
      return;
    }
    if (!function.definition.file.empty()) function.lines.try_emplace(function.definition);
    std::map<std::string, std::set<uint32_t>> wanted;
    for (const auto& [place, line] : function.lines) {
      if (!place.file.empty()) wanted[place.file].insert(place.line);
    }
    for (const auto& [file, numbers] : wanted) {
      const Excerpt excerpt =
          sources.excerpt(file,
                          is_in_binary(function, file) ? *profile_.modules[function.module].files
                                                       : binaries::BinaryFiles{},
                          numbers, kContextLines);
      if (excerpt.warning) warn(excerpt.warning->code, excerpt.warning->text);
      for (const auto& [number, text] : excerpt.lines) function.lines[{file, number}].text = text;
    }
  }

  void warn(const std::string& code, const std::string& text) {
    if (std::ranges::count(result_.warnings, text, &model::Warning::text) == 0) {
      result_.warnings.push_back({code, text});
    }
  }

  const model::Profile& profile_;
  const AnnotationRequest& request_;
  std::vector<uint64_t> weights_;  // By stack.
  std::map<model::ModuleId, BinaryCode> code_;
  std::set<std::pair<model::ModuleId, std::string>>
      undescribed_;  // The files lack these functions.
  std::set<model::ModuleId> kernel_modules_;
  Annotation result_;
};

}  // namespace

void Cost::add(const Cost& other) {
  self += other.self;
  inlined += other.inlined;
  calls += other.calls;
}

Place make_place(const std::string& file, uint32_t line) {
  return {std::filesystem::path(support::valid_utf8(file)).lexically_normal(), line};
}

Annotation annotate(const model::Profile& profile, const model::Measure& measure,
                    const AnnotationRequest& request, const SourceTree& sources) {
  return Annotator(profile, measure, request).finish(sources);
}

std::vector<Place> hottest_lines(const AnnotatedFunction& function) {
  std::vector<Place> places;
  for (const auto& [place, line] : function.lines) {
    if (line.cost.total() > 0) places.push_back(place);
  }
  std::ranges::stable_sort(places, std::greater{}, [&](const Place& place) {
    return function.lines.at(place).cost.total();
  });
  return places;
}

}  // namespace flame::host::annotate
