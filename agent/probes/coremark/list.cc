#include <algorithm>
#include <utility>

#include "agent/probes/coremark/workload.h"

namespace flame::agent::probes::coremark {
namespace {

constexpr int kEvaluated = 0x80;

int evaluate(Payload& payload, Block& block) {
  const int16_t data = payload.data;
  if ((data & kEvaluated) != 0) return data & 0x7f;
  const int argument = 17 * ((data >> 3) & 0xf);
  Crcs& crcs = block.crcs;
  uint16_t result = data;
  if ((data & 7) == 0) {
    result = run_text_job(block.text, block.seeds, std::max(argument, 0x22), crcs.running);
    if (crcs.first_text == 0) crcs.first_text = result;
  } else if ((data & 7) == 1) {
    result = run_matrix_job(block.matrices, argument, crcs.running);
    if (crcs.first_matrix == 0) crcs.first_matrix = result;
  }
  crcs.running = fold16(result, crcs.running);
  const int value = result & 0x7f;
  payload.data = (data & 0xff00) | kEvaluated | value;
  return value;
}

int compare_values(Payload& left, Payload& right, Block& block) {
  const int left_value = evaluate(left, block);
  return left_value - evaluate(right, block);
}

void forget_value(Payload& payload) {
  payload.data = (payload.data & 0xff00) | ((payload.data >> 8) & 0xff);
}

int compare_indices(Payload& left, Payload& right, Block& /*block*/) {
  forget_value(left);
  forget_value(right);
  return left.index - right.index;
}

// A bottom-up merge sort.
Node* sort(Node* list, int (*compare)(Payload&, Payload&, Block&), Block& block) {
  for (int run = 1;; run *= 2) {
    Node* left = list;
    Node** end = &list;
    int merges = 0;
    for (; left != nullptr; ++merges) {
      Node* right = left;
      int left_count = 0;
      for (; left_count < run && right != nullptr; ++left_count) right = right->next;
      int right_count = run;
      while (left_count > 0 || (right_count > 0 && right != nullptr)) {
        if (left_count > 0 && (right_count == 0 || right == nullptr ||
                               compare(*left->payload, *right->payload, block) <= 0)) {
          *end = std::exchange(left, left->next);
          --left_count;
        } else {
          *end = std::exchange(right, right->next);
          --right_count;
        }
        end = &(*end)->next;
      }
      left = right;
    }
    *end = nullptr;
    if (merges <= 1) return list;
  }
}

// By index, or with a negative one by the low byte of the data.
Node* find(Node* node, int16_t index, int16_t low_byte) {
  if (index >= 0) {
    while (node != nullptr && node->payload->index != index) node = node->next;
  } else {
    while (node != nullptr && (node->payload->data & 0xff) != low_byte) node = node->next;
  }
  return node;
}

Node* reverse(Node* node) {
  Node* reversed = nullptr;
  while (node != nullptr) {
    Node* next = std::exchange(node->next, reversed);
    reversed = std::exchange(node, next);
  }
  return reversed;
}

Node* unlink_after(Node* node) {
  return std::exchange(node->next, node->next->next);
}

void insert_after(Node* node, Node* inserted) {
  inserted->next = std::exchange(node->next, inserted);
}

uint16_t fold_for_each(const Node* node, const Node* list, uint16_t sum) {
  for (; node != nullptr; node = node->next) sum = fold16(list->payload->data, sum);
  return sum;
}

uint16_t run_pass(Block& block, int16_t key) {
  Node* list = block.list;
  const int16_t searches = block.seeds.searches;
  uint16_t sum = 0;
  int hits = 0;
  for (int16_t round = 0; round < searches; ++round) {
    Node* found = find(list, key, round);
    list = reverse(list);
    if (found == nullptr) {
      sum += (list->next->payload->data >> 8) & 1;
    } else {
      ++hits;
      if ((found->payload->data & 1) != 0) sum += (found->payload->data >> 9) & 1;
      if (found->next != nullptr) insert_after(list, unlink_after(found));
    }
    if (key >= 0) ++key;
  }
  sum += 4 * hits - (searches - hits);
  if (key >= 0) list = sort(list, compare_values, block);

  Node* second = list->next;
  std::swap(second->payload, second->next->payload);
  Node* removed = unlink_after(second);
  const Node* found = find(list, key, searches - 1);
  sum = fold_for_each(found != nullptr ? found : second, list, sum);
  std::swap(second->payload, removed->payload);
  insert_after(second, removed);

  block.list = list = sort(list, compare_indices, block);
  return fold_for_each(list->next, list, sum);
}

}  // namespace

Block::Block(const Seeds& given) : seeds(given), list(nodes) {
  for (int slot = 0; slot < kNodes; ++slot) nodes[slot] = {nullptr, &payloads[slot]};
  payloads[0] = {static_cast<int16_t>(0x8080), 0};
  payloads[1] = {-1, 0x7fff};
  insert_after(list, &nodes[1]);
  for (int i = 0; i < kNodes - 2; ++i) {
    payloads[i + 2].data = 0x101 * (8 * ((seeds.first ^ i) & 15) + i % 8);
    insert_after(list, &nodes[i + 2]);
  }
  int place = 1;
  for (Node* node = list->next; node->next != nullptr; node = node->next, ++place) {
    const int scattered = ((256 * ((place + 1) % 8)) | (place ^ seeds.first)) & 0x3fff;
    node->payload->index = place <= 5 ? place : scattered;
  }
  list = sort(list, compare_indices, *this);
  fill_matrices(matrices, seeds);
  fill_text(text, seeds);
}

void Block::iterate() {
  for (const int16_t key : {1, -1}) {
    const uint16_t result = run_pass(*this, key);
    crcs.running = fold16(result, crcs.running);
  }
}

}  // namespace flame::agent::probes::coremark
