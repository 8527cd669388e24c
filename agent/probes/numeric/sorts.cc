// nbench's numeric sort and string sort.

#include <algorithm>
#include <array>
#include <cstring>
#include <string_view>

#include "agent/probes/numeric/kernel.h"
#include "agent/probes/numeric/nbench_random.h"

namespace flame::agent::probes::numeric {
namespace {

constexpr int kSize = 8111;

template <typename Items>
void heapsort(Items& items, int count) {
  const auto sift = [&](int parent, int end) {
    for (int child = 2 * parent + 1; child < end; child = 2 * parent + 1) {
      if (child + 1 < end && items.less(child, child + 1)) ++child;
      if (!items.less(parent, child)) return;
      items.exchange(parent, child);
      parent = child;
    }
  };
  for (int parent = count / 2 - 1; parent >= 0; --parent) sift(parent, count);
  for (int end = count - 1; end > 0; --end) {
    items.exchange(0, end);
    sift(0, end);
  }
}

// The sum of these over a set of items does not depend on their order.
size_t fingerprint(const void* bytes, size_t size) {
  return std::hash<std::string_view>()({static_cast<const char*>(bytes), size});
}

Findings sort_findings(bool in_order, bool same_items) {
  return {{"in_order", in_order ? 1.0 : 0.0, 1}, {"same_items", same_items ? 1.0 : 0.0, 1}};
}

class NumericSort : public Kernel {
 public:
  [[gnu::cold]] NumericSort() {
    NbenchRandom random;
    for (long& value : given_) value = random.next();
  }

  void prepare() override { values_ = given_; }

  double run(const Poll& /*poll*/) override {
    heapsort(*this, kSize);
    return 1;
  }

  [[gnu::cold]] Findings verify() const override {
    size_t difference = 0;
    for (int i = 0; i < kSize; ++i) {
      difference += fingerprint(&values_[i], sizeof(long)) - fingerprint(&given_[i], sizeof(long));
    }
    return sort_findings(std::ranges::is_sorted(values_), difference == 0);
  }

  std::span<std::byte> output() override { return bytes_of(values_); }

  bool less(int a, int b) const { return values_[a] < values_[b]; }
  void exchange(int a, int b) { std::swap(values_[a], values_[b]); }

 private:
  std::array<long, kSize> given_{}, values_{};
};

// Packed strings, each after a byte that gives its length.
class StringSort : public Kernel {
 public:
  [[gnu::cold]] StringSort() {
    NbenchRandom random;
    for (int offset = 0; offset < kSize;) {
      const int length = std::min(1 + random.below(kLongest), kSize - offset - 1);
      given_offsets_.push_back(offset);
      given_[offset++] = length;
      for (int i = 0; i < length; ++i) given_[offset++] = random.below(254);
    }
    count_ = static_cast<int>(given_offsets_.size());
    given_offsets_.push_back(kSize);
  }

  void prepare() override {
    text_ = given_;
    offsets_ = given_offsets_;
  }

  double run(const Poll& /*poll*/) override {
    heapsort(*this, count_);
    return 1;
  }

  // Walks the bytes, and so trusts neither the offsets nor the comparison that the sort used.
  [[gnu::cold]] Findings verify() const override {
    size_t difference = 0;
    bool in_order = true;
    std::string_view previous;
    for (int offset = 0; offset < kSize; offset += 1 + text_[offset]) {
      const std::string_view item(reinterpret_cast<const char*>(&text_[offset + 1]), text_[offset]);
      in_order = in_order && previous <= item;
      difference += fingerprint(item.data(), item.size());
      previous = item;
    }
    for (int offset = 0; offset < kSize; offset += 1 + given_[offset]) {
      difference -= fingerprint(&given_[offset + 1], given_[offset]);
    }
    Findings findings = sort_findings(in_order, difference == 0);
    findings.push_back({"strings", static_cast<double>(count_), 215});
    return findings;
  }

  std::span<std::byte> output() override { return bytes_of(text_); }

  bool less(int a, int b) const {
    const uint8_t* left = &text_[offsets_[a]];
    const uint8_t* right = &text_[offsets_[b]];
    for (int i = 1; i <= std::min(*left, *right); ++i) {
      if (left[i] != right[i]) return left[i] < right[i];
    }
    return *left < *right;
  }

  void exchange(int a, int b) {
    uint8_t saved[kLongest + 1];
    std::memmove(saved, &text_[offsets_[a]], 1 + text_[offsets_[a]]);
    resize(a, text_[offsets_[b]]);
    std::memmove(&text_[offsets_[a]], &text_[offsets_[b]], 1 + text_[offsets_[b]]);
    resize(b, saved[0]);
    std::memmove(&text_[offsets_[b]], saved, 1 + saved[0]);
  }

 private:
  static constexpr int kLongest = 76;

  void resize(int index, int length) {
    const long growth = length - text_[offsets_[index]];
    const long rest = offsets_[index + 1];
    std::memmove(&text_[rest + growth], &text_[rest], offsets_[count_] - rest);
    for (int i = index + 1; i <= count_; ++i) offsets_[i] += growth;
  }

  // With room for a string to grow in mid-exchange, and for any length byte to be followed.
  std::array<uint8_t, kSize + 256> given_{}, text_{};
  std::vector<long> given_offsets_, offsets_;  // The last is the end of the text.
  int count_ = 0;
};

}  // namespace

[[gnu::cold]] KernelPtr make_numeric_sort() {
  return std::make_unique<NumericSort>();
}
[[gnu::cold]] KernelPtr make_string_sort() {
  return std::make_unique<StringSort>();
}

}  // namespace flame::agent::probes::numeric
