#include "host/profiling/import/flame/analysis_writer.h"

#include <boost/unordered/unordered_flat_map.hpp>
#include <tuple>

#include "host/profiling/import/flame/from_wire.h"
#include "proto/analysis.pb.h"

namespace flame::host::flame_file {
namespace {

template <typename... Key>
using Numbering = boost::unordered_flat_map<std::tuple<Key...>, uint32_t>;

// The number of `key`. If it is new, `add` appends its row to the table.
template <typename Map, typename Add>
uint32_t intern(Map& numbers, const typename Map::key_type& key, const Add& add) {
  const auto [known, is_new] = numbers.try_emplace(key, numbers.size());
  if (is_new) add();
  return known->second;
}

}  // namespace

struct AnalysisWriter::Tables {
  wire::Analysis analysis;
  Numbering<std::string> strings;
  Numbering<std::string> binaries;  // By their serialized kind and identity.
  Numbering<std::string> functions;
  Numbering<uint32_t, uint32_t, uint32_t, uint32_t> frames;
  Numbering<uint32_t, uint64_t, uint32_t> locations;
  uint64_t last_address = 0;

  // Of the recording in hand.
  Numbering<model::StackId, int, bool> stack_numbers;
  std::vector<stacks::NamedStack> stacks;
};

// Translates the ids of one recording's profile.
class AnalysisWriter::Recording {
 public:
  Recording(Tables& tables, const model::Profile& profile)
      : tables_(tables),
        analysis_(tables.analysis),
        profile_(profile),
        strings_(profile.strings.size()),
        binaries_(profile.modules.size()),
        nodes_(profile.stacks.size(), kUnseen) {}

  void add_binary(model::ModuleId module, wire::AnalyzedBinary binary) {
    wire::Binary identity = binary.binary();
    identity.clear_id();
    // Within a recording, each id must keep its own row.
    const std::string key = std::to_string(binary.kind()) + identity.SerializeAsString();
    const std::string copy = std::to_string(copies_[key]++) + ' ' + key;
    binaries_[module] =
        intern(tables_.binaries, {copy}, [&] { *analysis_.add_binaries() = std::move(binary); });
  }

  void add_stack(const stacks::NamedStack& stack) {
    new_nodes_.clear();
    model::StackId base = stack.stack;
    while (!has_node(base)) {
      new_nodes_.push_back(base);
      base = take_location(base);
    }
    analysis_.add_stack_base_node(nodes_[base]);
    analysis_.add_stack_new_nodes(new_nodes_.size());
    analysis_.add_stack_truncation(stack.truncation ? static_cast<uint32_t>(*stack.truncation) : 0);
    analysis_.add_stack_guessed(stack.is_guessed);
    for (auto node = new_nodes_.rbegin(); node != new_nodes_.rend(); ++node) {
      take_location(*node);
      nodes_[*node] = kFirstNode + analysis_.node_location_size();
      analysis_.add_node_location(location());
    }
  }

  void add_kernel_names(const stacks::KernelFileNames& names) {
    frames_.assign(names.frames.rbegin(), names.frames.rend());
    analysis_.add_kernel_address(names.address);
    analysis_.add_kernel_symbol(string(names.symbol));
    analysis_.add_kernel_link_address(profile_.frames[frames_.front()].link_address);
    analysis_.add_kernel_frame(innermost_frame());
  }

 private:
  static constexpr NodeId kUnseen = UINT32_MAX;

  bool has_node(model::StackId stack) {
    if (stack == model::kEmptyStack) {
      nodes_[stack] = kCompleteRoot;
    } else if (frame_of(stack).kind == model::FunctionKind::kTruncated) {
      nodes_[stack] = kTruncatedRoot;
    }
    return nodes_[stack] != kUnseen;
  }

  const model::Frame& frame_of(model::StackId stack) const {
    return profile_.frames[profile_.stacks[stack].frame];
  }

  // Puts the frames of the stack's last address in frames_, and returns the rest of the stack.
  model::StackId take_location(model::StackId stack) {
    frames_.clear();
    do {
      frames_.push_back(profile_.stacks[stack].frame);
      stack = profile_.stacks[stack].parent;
    } while (profile_.frames[frames_.back()].inlined && stack != model::kEmptyStack &&
             frame_of(stack).link_address == profile_.frames[frames_.back()].link_address);
    return stack;
  }

  uint32_t location() {
    const model::Frame& place = profile_.frames[frames_.front()];
    const auto [known, is_new] = locations_.try_emplace(frames_);
    if (!is_new) return known->second;
    const uint32_t binary = binaries_[place.module];
    const uint32_t frame = innermost_frame();
    return known->second = intern(tables_.locations, {binary, place.link_address, frame}, [&] {
             analysis_.add_location_binary(binary);
             analysis_.add_location_address(static_cast<int64_t>(
                 place.link_address - std::exchange(tables_.last_address, place.link_address)));
             analysis_.add_location_frame(frame);
           });
  }

  uint32_t innermost_frame() {
    uint32_t outer = UINT32_MAX;
    for (auto id = frames_.rbegin(); id != frames_.rend(); ++id) {
      const model::Frame& frame = profile_.frames[*id];
      const uint32_t function = function_of(frame);
      const uint32_t file = string(frame.file);
      outer = intern(tables_.frames, {function, file, frame.line, outer}, [&] {
        analysis_.add_frame_inlined_in(outer == UINT32_MAX ? 0
                                                           : analysis_.frame_line_size() - outer);
        analysis_.add_frame_function(function);
        analysis_.add_frame_file(file);
        analysis_.add_frame_line(frame.line);
      });
    }
    return outer;
  }

  uint32_t function_of(const model::Frame& frame) {
    const model::Definition& definition = profile_.definitions[frame.definition];
    wire::AnalyzedFunction function;
    function.set_name(string(frame.function));
    function.set_is_unnamed(frame.kind == model::FunctionKind::kUnnamed);
    function.set_has_definition(frame.definition != model::kNoDefinition);
    function.set_parameters(string(definition.parameters));
    function.set_file(string(definition.file));
    function.set_line(definition.line);
    function.set_is_local(definition.is_local);
    return intern(tables_.functions, {function.SerializeAsString()},
                  [&] { *analysis_.add_functions() = function; });
  }

  uint32_t string(const std::string& text) {
    return intern(tables_.strings, {text}, [&] { analysis_.add_strings(text); });
  }

  uint32_t string(model::StringId id) {
    if (!strings_[id]) strings_[id] = string(profile_.strings[id]);
    return *strings_[id];
  }

  Tables& tables_;
  wire::Analysis& analysis_;
  const model::Profile& profile_;
  std::vector<std::optional<uint32_t>> strings_;
  std::vector<uint32_t> binaries_;  // By module.
  std::vector<NodeId> nodes_;       // By stack.
  std::map<std::string, int> copies_;
  boost::unordered_flat_map<std::vector<model::FrameId>, uint32_t> locations_;
  std::vector<model::FrameId> frames_;  // Of the address in hand, innermost first.
  std::vector<model::StackId> new_nodes_;
};

AnalysisWriter::AnalysisWriter() : tables_(std::make_unique<Tables>()) {
  intern(tables_->strings, {""}, [&] { tables_->analysis.add_strings(); });
}

AnalysisWriter::~AnalysisWriter() = default;

wire::Analysis& AnalysisWriter::analysis() {
  return tables_->analysis;
}

StoredStackId AnalysisWriter::number_of(const stacks::NamedStack& stack) {
  const int reason = stack.truncation ? static_cast<int>(*stack.truncation) : -1;
  return 1 + tables_->analysis.stack_base_node_size() +
         intern(tables_->stack_numbers, {stack.stack, reason, stack.is_guessed},
                [&] { tables_->stacks.push_back(stack); });
}

void AnalysisWriter::add_names(const model::Profile& profile, stacks::Resolver& resolver,
                               const std::map<uint32_t, stacks::BinaryId>& binary_ids) {
  Recording recording(*tables_, profile);
  const auto& entries = resolver.binaries().entries();
  std::vector<uint32_t> wire_ids(entries.size());
  for (const auto& [wire_id, id] : binary_ids) wire_ids[id] = wire_id;
  for (stacks::BinaryId id = 0; id < entries.size(); ++id) {
    if (!entries[id].is_resolved) continue;
    recording.add_binary(entries[id].module, analyzed_binary_of(entries[id], wire_ids[id]));
  }
  if (const model::ModuleId module = resolver.jit().module(); module != model::kNoModule) {
    wire::AnalyzedBinary jit;
    jit.set_kind(wire::AnalyzedBinary::KIND_JIT);
    recording.add_binary(module, jit);
  }

  for (const stacks::NamedStack& stack : std::exchange(tables_->stacks, {})) {
    recording.add_stack(stack);
  }
  tables_->stack_numbers.clear();
  for (const stacks::KernelFileNames& names : resolver.kernel().file_names()) {
    recording.add_kernel_names(names);
  }

  wire::Analysis& analysis = tables_->analysis;
  analysis.set_jit_named_late(analysis.jit_named_late() || resolver.jit().named_late());
  const stacks::UnwinderAgreement& more = resolver.losses().agreement;
  wire::UnwinderAgreement& sum = *analysis.mutable_agreement();
  sum.set_same(sum.same() + more.same);
  sum.set_same_until_truncated(sum.same_until_truncated() + more.same_until_truncated);
  sum.set_differ(sum.differ() + more.differ);
  sum.set_callers(sum.callers() + more.callers);
}

}  // namespace flame::host::flame_file
