#include "host/formats/folded.h"

#include <algorithm>
#include <boost/unordered/unordered_flat_map.hpp>
#include <map>
#include <ostream>

#include "host/profile/bare_stacks.h"
#include "host/profile/profile_builder.h"
#include "host/support/text.h"

namespace flame {
namespace {

std::string folded_name(const std::string& text) {
  std::string name = text.empty() ? "[unknown]" : printable(text);
  std::ranges::replace(name, ';', ':');
  return name;
}

// A profile's stacks by name alone: those that differ only in addresses become one.
class NamedStacks {
 public:
  explicit NamedStacks(const Profile& profile) : of_stack_(profile.stacks.size(), kEmptyStack) {
    std::vector<StringId> name_of_frame;
    name_of_frame.reserve(profile.frames.size());
    for (const Frame& frame : profile.frames) {
      name_of_frame.push_back(merged_.string(folded_name(profile.strings[frame.function]) +
                                             (frame.kernel ? "_[k]" : "")));
    }
    for (StackId id = 1; id < profile.stacks.size(); ++id) {
      const StackNode& node = profile.stacks[id];
      of_stack_[id] = merged_.stack(of_stack_[node.parent], name_of_frame[node.frame]);
    }
  }

  StackId of(StackId stack) const { return of_stack_[stack]; }

  // `root` may be empty.
  std::string text(std::string root, StackId leaf) {
    const Profile& merged = merged_.profile();
    std::vector<std::string_view> names;
    size_t bytes = root.size();
    for (StackId id = leaf; id != kEmptyStack; id = merged.stacks[id].parent) {
      bytes += names.emplace_back(merged.strings[merged.stacks[id].frame]).size() + 1;
    }
    root.reserve(bytes);
    for (auto name = names.rbegin(); name != names.rend(); ++name) {
      if (!root.empty()) root += ';';
      root += *name;
    }
    return root;
  }

 private:
  ProfileBuilder merged_;  // A node's frame is the id of its name.
  std::vector<StackId> of_stack_;
};

}  // namespace

void write_folded(std::ostream& out, const Profile& profile, const Measure& measure) {
  NamedStacks named(profile);
  boost::unordered_flat_map<std::pair<StringId, StackId>, uint64_t> by_stack;
  for (size_t i = 0; i < measure.size(); ++i) {
    by_stack[{profile.threads[measure.thread[i]].name, named.of(measure.stack[i])}] +=
        measure.weight[i];
  }

  const bool is_bare = has_bare_stacks(profile);
  std::map<std::string, uint64_t> by_text;
  for (const auto& [key, weight] : by_stack) {
    const auto [comm, leaf] = key;
    by_text[named.text(is_bare ? "" : folded_name(profile.strings[comm]), leaf)] += weight;
  }
  for (const auto& [text, weight] : by_text) out << text << ' ' << weight << '\n';
}

}  // namespace flame
