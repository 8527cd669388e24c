#include "host/profiling/annotate/page_source.h"

#include <algorithm>
#include <boost/algorithm/string/replace.hpp>
#include <nlohmann/json.hpp>

#include "host/profiling/annotate/instructions.h"
#include "host/profiling/model/call_site.h"
#include "host/support/private_text.h"
#include "host/support/text.h"

namespace flame::host::annotate {
namespace {

using PageJson = nlohmann::json;

constexpr int kPageSourceVersion = 1;
constexpr uint32_t kPageContextLines = 2;

// Two binaries that name one file are judged apart, so that neither borrows the other's trust.
struct SampledFile {
  model::StringId file = model::kEmptyString;
  model::ModuleId module = model::kNoModule;
  uint64_t link_address = 0;  // One that has a line of it.
  std::set<uint32_t> lines;
  size_t own_samples = 0;
};

std::vector<SampledFile> sampled_files(const model::Profile& profile) {
  std::vector<size_t> samples(profile.stacks.size());
  for (const model::Measure& measure : profile.measures) {
    // Nobody looks for a leak in the allocator's source.
    const bool is_heap = measure.unit == support::Unit::kBytes;
    for (const model::StackId stack : measure.stack)
      ++samples[is_heap ? model::call_site_of(profile, stack) : stack];
  }
  std::vector<bool> has_sampled_callee(samples.size());
  std::map<std::pair<model::StringId, model::ModuleId>, SampledFile> found;
  for (model::StackId stack = samples.size() - 1; stack != model::kEmptyStack; --stack) {
    if (samples[stack] == 0 && !has_sampled_callee[stack]) continue;
    has_sampled_callee[profile.stacks[stack].parent] = true;
    const model::Frame& frame = profile.frames[profile.stacks[stack].frame];
    if (frame.file == model::kEmptyString || frame.module == model::kNoModule) continue;
    if (!profile.modules[frame.module].files) continue;
    SampledFile& file = found
                            .try_emplace({frame.file, frame.module},
                                         SampledFile{frame.file, frame.module, frame.link_address})
                            .first->second;
    file.lines.insert(frame.line);
    file.own_samples += samples[stack];
  }
  std::vector<SampledFile> files;
  files.reserve(found.size());
  for (auto& [key, file] : found) files.push_back(std::move(file));
  std::ranges::stable_sort(files, std::greater{}, &SampledFile::own_samples);
  return files;
}

}  // namespace

PageSource page_source(const model::Profile& profile, const SourceFlags& flags) {
  NamedSourceFiles named;
  return page_source(profile, flags, named);
}

PageSource page_source(const model::Profile& profile, const SourceFlags& flags,
                       NamedSourceFiles& named) {
  const SourceTree tree(flags, SourceTree::Readers::kAnyone);
  PageSource page;
  std::map<model::ModuleId, BinaryCode> code;
  PageJson files = PageJson::object();
  for (const SampledFile& sampled : sampled_files(profile)) {
    const std::string& name = profile.strings[sampled.file];
    const binaries::BinaryFiles& binary = *profile.modules[sampled.module].files;
    const auto [known, is_new] = named.try_emplace({profile.modules[sampled.module].files, name});
    bool& is_in_binary = known->second;
    if (is_new && !binary.all.empty()) {
      is_in_binary = code.try_emplace(sampled.module, binary)
                         .first->second.names_file(sampled.link_address, name);
    }
    const Excerpt excerpt = tree.excerpt(name, is_in_binary ? binary : binaries::BinaryFiles{},
                                         sampled.lines, kPageContextLines);
    PageJson& file = files[support::printable(name)];
    if (file.is_null()) file = {{"lines", PageJson::object()}, {"note", ""}};
    for (const auto& [number, text] : excerpt.lines) {
      if (file["lines"].emplace(std::to_string(number), text).second) ++page.line_count;
    }
    if (!excerpt.lines.empty() && std::ranges::count(page.files, excerpt.path.string()) == 0) {
      page.files.push_back(excerpt.path);
    }
    if (excerpt.warning && file["note"].get<std::string>().empty()) {
      file["note"] = support::printable(support::shareable_text(excerpt.warning->text));
      page.warnings.push_back(*excerpt.warning);
    }
  }
  const PageJson data = {{"version", kPageSourceVersion}, {"files", std::move(files)}};
  page.json = boost::replace_all_copy(data.dump(), "<", "\\u003c");
  return page;
}

}  // namespace flame::host::annotate
