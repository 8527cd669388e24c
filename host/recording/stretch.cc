#include "host/recording/stretch.h"

namespace flame {
namespace {

// A whole stretch of unwound samples, as a rule. With less, threads would wait for their turn.
constexpr size_t kMaxReadyBytes = 8 << 20;

}  // namespace

Stretch::~Stretch() {
  stop();
}

void Stretch::stop() {
  const std::lock_guard lock(mutex_);
  is_stopped_ = true;
  changed_.notify_all();
}

void Stretch::add(const WireFrame& frame) {
  WireFrame& kept = frames_.emplace_back(frame);
  kept.whole = bytes_.emplace_back(frame.whole);
  kept.payload = kept.whole.substr(frame.whole.size() - frame.payload.size());
}

void Stretch::start(KnownSpaces& spaces) {
  thread_ = std::async(std::launch::async, [this, &spaces] {
    try {
      decode_all(spaces);
    } catch (...) {
      stop();
      throw;
    }
  });
}

void Stretch::decode_all(KnownSpaces& spaces) {
  BatchDecoder decoder(spaces);
  for (size_t index = 0; index < frames_.size(); ++index) {
    if (!hand_over(decoder.decode(frames_[index], frame_number(index)))) return;
  }
}

bool Stretch::hand_over(std::unique_ptr<DecodedBatch> batch) {
  std::unique_lock lock(mutex_);
  if (batch) ready_bytes_ += batch->memory_bytes;
  ready_.push_back(std::move(batch));
  changed_.notify_all();
  changed_.wait(lock, [this] { return ready_bytes_ < kMaxReadyBytes || is_stopped_; });
  return !is_stopped_;
}

std::unique_ptr<DecodedBatch> Stretch::take() {
  std::unique_lock lock(mutex_);
  changed_.wait(lock, [this] { return !ready_.empty() || is_stopped_; });
  if (ready_.empty()) {
    lock.unlock();
    thread_.get();  // Throws what stopped it.
  }
  std::unique_ptr<DecodedBatch> batch = std::move(ready_.front());
  ready_.pop_front();
  if (batch) ready_bytes_ -= batch->memory_bytes;
  changed_.notify_all();
  return batch;
}

std::string_view Stretch::reread(size_t index) {
  if (!second_decoder_) second_decoder_.emplace();
  while (frames_reread_ < index) second_decoder_->decode(frames_[frames_reread_++]);
  return second_decoder_->decode(frames_[frames_reread_++]).value_or("");
}

}  // namespace flame
