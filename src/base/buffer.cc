#include "base/buffer.h"

#include <arrow/buffer.h>
#include <arrow/memory_pool.h>

#include <atomic>

#include "base/fail.h"
#include "base/pool.h"
#include "base/threads.h"

namespace recordmill {
namespace {

[[noreturn]] void FailOutOfMemory(size_t size) {
  Fail(Kind::kLimit, {}, "out of memory for {}", HumanBytes(size));
}

class PooledArrowBuffer final : public arrow::MutableBuffer {
 public:
  explicit PooledArrowBuffer(recordmill::Buffer&& bytes)
      : MutableBuffer(bytes.data(), static_cast<int64_t>(bytes.size())), owned_(std::move(bytes)) {}

 private:
  recordmill::Buffer owned_;
};

/// Small requests go to Arrow's own allocator, which honours its 64-byte alignment.
class ArrowPoolAdapter final : public arrow::MemoryPool {
 public:
  arrow::Status Allocate(int64_t size, int64_t alignment, uint8_t** out) override {
    if (IsSmall(size)) {
      ARROW_RETURN_NOT_OK(small_->Allocate(size, alignment, out));
    } else {
      *out = TakeBlock(BlockSize(size));
      if (*out == nullptr) return arrow::Status::OutOfMemory("cannot allocate ", size, " bytes");
    }
    in_use_ += size;
    total_ += size;
    ++count_;
    return arrow::Status::OK();
  }

  arrow::Status Reallocate(int64_t from, int64_t to, int64_t alignment, uint8_t** ptr) override {
    if (!IsSmall(from) && !IsSmall(to) && BlockSize(from) == BlockSize(to)) {
      in_use_ += to - from;
      return arrow::Status::OK();
    }
    uint8_t* moved = nullptr;
    ARROW_RETURN_NOT_OK(Allocate(to, alignment, &moved));
    std::memcpy(moved, *ptr, std::min(from, to));
    Free(std::exchange(*ptr, moved), from, alignment);
    return arrow::Status::OK();
  }

  void Free(uint8_t* buffer, int64_t size, int64_t alignment) override {
    in_use_ -= size;
    if (IsSmall(size)) return small_->Free(buffer, size, alignment);
    ReturnBlock(buffer, BlockSize(size));
  }

  int64_t bytes_allocated() const override { return in_use_; }
  int64_t total_bytes_allocated() const override { return total_; }
  int64_t num_allocations() const override { return count_; }
  std::string backend_name() const override { return "recordmill"; }

 private:
  static bool IsSmall(int64_t size) { return size < static_cast<int64_t>(kSmallestPooled); }

  arrow::MemoryPool* small_ = arrow::system_memory_pool();
  std::atomic<int64_t> in_use_ = 0;
  std::atomic<int64_t> total_ = 0;
  std::atomic<int64_t> count_ = 0;
};

}  // namespace

Buffer::~Buffer() {
  if (data_ != nullptr) ReturnBlock(data_, capacity_ + kPadding);
}

void Buffer::Grow(size_t capacity) {
  constexpr size_t kBeyondAnyMachine = size_t{1} << 48;
  if (capacity >= kBeyondAnyMachine) FailOutOfMemory(capacity);
  const size_t block = BlockSize(capacity + kPadding);
  uint8_t* data = ExtendBlock(data_, capacity_ + kPadding, block);
  if (data == nullptr) {
    data = TakeBlock(block);
    if (data == nullptr) FailOutOfMemory(capacity);
    if (data_ != nullptr) {
      std::memcpy(data, data_, size_);
      ReturnBlock(data_, capacity_ + kPadding);
    }
  }
  data_ = data;
  capacity_ = block - kPadding;
}

std::shared_ptr<arrow::Buffer> Buffer::Finish() {
  Reserve(0);
  return std::make_shared<PooledArrowBuffer>(std::move(*this));
}

arrow::MemoryPool* ArrowPool() { return &Immortal<ArrowPoolAdapter>(); }

PoolLease::PoolLease() { AddPoolUser(); }
PoolLease::~PoolLease() { RemovePoolUser(); }

}  // namespace recordmill
