#include "host/profiling/export/folded.h"

#include <fmt/format.h>

#include <algorithm>
#include <boost/unordered/unordered_flat_map.hpp>
#include <ostream>
#include <utility>

#include "common/base/strings.h"
#include "host/profiling/import/text/folded_remarks.h"
#include "host/profiling/import/text/folded_weight.h"
#include "host/profiling/model/merged_tree.h"
#include "host/profiling/model/profile_builder.h"
#include "host/support/text.h"

namespace flame::host::exporter {
namespace {

std::string folded_name(const std::string& text) {
  std::string name = text.empty() ? "[unknown]" : support::printable(text);
  std::ranges::replace(name, ';', ':');
  return name;
}

// Spells out what would make a comment or a prompt of a line that starts with this name.
std::string first_name(std::string_view name) {
  const std::string_view shown = base::trimmed(name);
  if (!text::is_folded_comment(shown) && !text::is_prompt(shown)) {
    return std::string(name);
  }
  std::string spelled;
  for (const char byte : name) {
    const bool is_sign = std::string_view("$#%>`").find(byte) != std::string_view::npos;
    spelled += is_sign ? fmt::format("\\x{:02x}", static_cast<int>(byte)) : std::string(1, byte);
  }
  return spelled;
}

// Lines that share their beginnings. Spelled out, they would take more memory than the profile.
class LineTree {
 public:
  explicit LineTree(const model::Profile& profile)
      : profile_(profile), known_(profile.stacks.size()) {
    name_of_frame_.reserve(profile.frames.size());
    for (const model::Frame& frame : profile.frames) {
      name_of_frame_.push_back(names_.string(folded_name(profile.strings[frame.function]) +
                                             (frame.kernel ? "_[k]" : "")));
    }
  }

  model::StackId root_named(const std::string& name) {
    return tree_.child(model::kEmptyStack, names_.string(folded_name(name)));
  }

  void add(model::StackId root, model::StackId leaf, uint64_t weight) {
    model::StackId stack = leaf;
    for (; stack != model::kEmptyStack && known_[stack].root != root;
         stack = profile_.stacks[stack].parent) {
      path_.push_back(stack);
    }
    model::StackId node = stack == model::kEmptyStack ? root : known_[stack].node;
    for (; !path_.empty(); path_.pop_back()) {
      node = tree_.child(node, name_of_frame_[profile_.stacks[path_.back()].frame]);
      known_[path_.back()] = {root, node};
    }
    tree_.end_run_at(node);
    weights_[node] += weight;
  }

  // In the order of their bytes.
  void write(std::ostream& out, const support::Unit& unit) {
    const std::vector<model::StackRun> runs = tree_.runs(std::less{});
    std::vector<uint32_t> first_child(runs.size());
    std::vector<uint32_t> next_sibling(runs.size());
    for (uint32_t id = 1; id < runs.size(); ++id) {
      next_sibling[id] = std::exchange(first_child[runs[id].parent], id);
    }

    std::string line;
    std::vector<Step> steps{{.goes_on = true}, {}};
    while (!steps.empty()) {
      const Step step = steps.back();
      steps.pop_back();
      line.resize(step.column);
      if (step.column == 0) {
        line = first_name(step.name);
      } else {
        line += step.name;
      }
      const model::StackRun& run = runs[step.run];
      for (uint32_t node = run.first + 1; node <= run.last; ++node) {
        line.append(";").append(name_of(node));
      }
      if (!step.goes_on || run.size() > 1) {
        const auto weight = weights_.find(run.last);
        if (weight != weights_.end()) {
          out << line << ' ' << text::folded_weight_text(weight->second, unit) << '\n';
        }
      }
      if (!step.goes_on) continue;
      if (step.run != 0) line += ';';
      const auto first = static_cast<ptrdiff_t>(steps.size());
      for (uint32_t id = first_child[step.run]; id != 0; id = next_sibling[id]) {
        const std::string_view name = name_of(runs[id].first);
        const bool is_alone = runs[id].size() == 1;
        if (is_alone && weights_.contains(runs[id].last))
          steps.push_back({name, line.size(), id, false});
        if (!is_alone || first_child[id] != 0) steps.push_back({name, line.size(), id, true});
      }
      std::sort(steps.begin() + first, steps.end(), comes_after);
    }
  }

 private:
  struct Known {
    model::StackId root = UINT32_MAX;
    model::StackId node = model::kEmptyStack;
  };

  // The line that ends at a run's first node, or all that go on from it. "f.cold" lies between "f"
  // and "f;g".
  struct Step {
    std::string_view name;
    size_t column = 0;
    uint32_t run = 0;
    bool goes_on = false;

    int byte_at(size_t index) const {
      if (index < name.size()) return static_cast<unsigned char>(name[index]);
      return goes_on ? ';' : -1;
    }
  };

  std::string_view name_of(uint32_t node) { return names_.profile().strings[tree_.labels()[node]]; }

  static bool comes_after(const Step& a, const Step& b) {
    const size_t same = std::ranges::mismatch(a.name, b.name).in1 - a.name.begin();
    return a.byte_at(same) > b.byte_at(same);
  }

  const model::Profile& profile_;
  model::ProfileBuilder names_;
  model::MergedTree tree_{model::kEmptyString};  // Labelled with those names.
  std::vector<model::StringId> name_of_frame_;
  std::vector<Known> known_;  // By the profile's stack: where it last came to lie.
  std::vector<model::StackId> path_;
  boost::unordered_flat_map<model::StackId, uint64_t> weights_;
};

}  // namespace

void write_folded(std::ostream& out, const model::Profile& profile, const model::Measure& measure) {
  const bool is_bare = model::has_bare_stacks(profile);
  LineTree lines(profile);
  std::vector<model::StackId> root_of_thread;
  root_of_thread.reserve(profile.threads.size());
  for (const model::Thread& thread : profile.threads) {
    root_of_thread.push_back(is_bare ? model::kEmptyStack
                                     : lines.root_named(profile.strings[thread.name]));
  }
  for (size_t i = 0; i < measure.size(); ++i) {
    lines.add(root_of_thread[measure.thread[i]], measure.stack[i], measure.weight[i]);
  }
  lines.write(out, measure.unit);
}

}  // namespace flame::host::exporter
