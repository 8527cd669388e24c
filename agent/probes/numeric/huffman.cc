// nbench's Huffman: builds a tree, then compresses and expands 5000 bytes, bit by bit.

#include <algorithm>
#include <array>
#include <climits>
#include <utility>

#include "agent/probes/numeric/kernel.h"
#include "agent/probes/numeric/nbench_random.h"

namespace flame::agent::probes::numeric {
namespace {

constexpr int kBytes = 5000;
constexpr int kLeaves = 256;
constexpr int kNone = -1;
constexpr char kVocabulary[50][8] = {
    "The", "of",    "and",  "to",    "in",  "is",   "you",  "that",  "it",   "he",
    "was", "for",   "on",   "are",   "as",  "with", "his",  "they",  "I",    "at",
    "be",  "this",  "have", "from",  "or",  "one",  "had",  "by",    "word", "But",
    "not", "what",  "all",  "were",  "We",  "when", "your", "can",   "said", "there",
    "use", "quick", "each", "which", "She", "do",   "How",  "their", "just", "people"};

class Huffman : public Kernel {
 public:
  [[gnu::cold]] Huffman() {
    NbenchRandom random;
    const char* word = kVocabulary[random.below(50)];
    for (uint8_t& letter : text_) {
      letter = *word != 0 ? *word : ' ';
      word = *word != 0 ? word + 1 : kVocabulary[random.below(50)];
    }
  }

  void prepare() override {
    packed_ = expanded_ = {};
    bits_ = 0;
  }

  double run(const Poll& /*poll*/) override {
    const int root = build_tree();
    compress(root);
    expand(root);
    return 1;
  }

  [[gnu::cold]] Findings verify() const override {
    return {{"round_trip", expanded_ == text_ ? 1.0 : 0.0, 1},
            {"bits", static_cast<double>(bits_), static_cast<double>(fewest_bits())}};
  }

  std::span<std::byte> output() override { return bytes_of(expanded_); }

 private:
  struct Node {
    float frequency = 0;
    int parent = kNone;
    int children[2] = {kNone, kNone};
  };

  int rarest_orphan(int count, int except) const {
    int rarest = kNone;
    float least = 2;
    for (int i = 0; i < count; ++i) {
      const Node& node = nodes_[i];
      if (node.parent != kNone || i == except || node.frequency == 0) continue;
      if (node.frequency >= least) continue;
      least = node.frequency;
      rarest = i;
    }
    return rarest;
  }

  int build_tree() {
    nodes_.fill({});
    for (const uint8_t letter : text_) nodes_[letter].frequency += 1;
    for (int i = 0; i < kLeaves; ++i) nodes_[i].frequency /= kBytes;
    for (int next = kLeaves;; ++next) {
      const int left = rarest_orphan(next, kNone);
      const int right = rarest_orphan(next, left);
      if (right == kNone) return left;
      nodes_[next] = {nodes_[left].frequency + nodes_[right].frequency, kNone, {left, right}};
      nodes_[left].parent = nodes_[right].parent = next;
    }
  }

  void compress(int root) {
    unsigned bits = 0;
    for (const uint8_t letter : text_) {
      bool path[kLeaves];
      int depth = 0;
      for (int node = letter; node != root; node = nodes_[node].parent) {
        path[depth++] = nodes_[nodes_[node].parent].children[1] == node;
      }
      for (; depth > 0; ++bits) packed_[bits / 8] |= (path[--depth] ? 1 : 0) << bits % 8;
    }
    bits_ = bits;
  }

  void expand(int root) {
    unsigned bit = 0;
    for (uint8_t& letter : expanded_) {
      int node = root;
      for (; node >= kLeaves; ++bit) node = nodes_[node].children[packed_[bit / 8] >> bit % 8 & 1];
      letter = node;
    }
  }

  // The length under the best prefix code is the sum of the merged counts; it needs no tree.
  int fewest_bits() const {
    std::array<int, kLeaves> counts{};
    for (const uint8_t letter : text_) ++counts[letter];
    std::ranges::replace(counts, 0, INT_MAX);
    for (int total = 0;;) {
      const int first = std::exchange(*std::ranges::min_element(counts), INT_MAX);
      int& second = *std::ranges::min_element(counts);
      if (second == INT_MAX) return total;
      total += second += first;
    }
  }

  std::array<uint8_t, kBytes> text_{}, packed_{}, expanded_{};
  std::array<Node, size_t{2} * kLeaves> nodes_;
  unsigned bits_ = 0;
};

}  // namespace

[[gnu::cold]] KernelPtr make_huffman() {
  return std::make_unique<Huffman>();
}

}  // namespace flame::agent::probes::numeric
