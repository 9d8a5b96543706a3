#pragma once

#include <arrow/type_fwd.h>

#include <algorithm>
#include <cstdint>
#include <memory>
#include <utility>

#include "base/bytes.h"

namespace recordmill {

/// A growable array of bytes, taken from the process's memory pool. Use it for every large
/// allocation: copying into fresh pages is ten times slower than into pages that the pool reuses.
///
/// - Large buffers are page-aligned, and small ones are 16-byte-aligned.
/// - kPadding bytes past the capacity may be read and written.
/// - New bytes are not zeroed.
/// - Any call that allocates throws an Error of kind kLimit when memory runs out.
class Buffer {
 public:
  Buffer() = default;
  explicit Buffer(size_t size) { Resize(size); }
  Buffer(Buffer&& other) noexcept { Swap(other); }
  Buffer& operator=(Buffer&& other) noexcept {
    Buffer(std::move(other)).Swap(*this);
    return *this;
  }
  ~Buffer();

  static Buffer CopyOf(Bytes bytes) {
    Buffer copy;
    copy.Append(bytes);
    return copy;
  }
  static Buffer Zeros(size_t size) {
    Buffer zeros(size);
    std::memset(zeros.data(), 0, size);
    return zeros;
  }

  uint8_t* data() { return data_; }
  const uint8_t* data() const { return data_; }
  template <typename T>
  T* as() {
    return reinterpret_cast<T*>(data_);
  }
  size_t size() const { return size_; }
  size_t capacity() const { return capacity_; }
  Bytes bytes() const { return {data_, size_}; }

  void Reserve(size_t capacity) {
    if (capacity > capacity_ || data_ == nullptr) Grow(capacity);
  }
  void Resize(size_t size) {
    Reserve(size);
    size_ = size;
  }
  /// Makes room for `size` more bytes, and returns where they go. The size does not change: write
  /// the bytes, and then call Advance() with the number that were written.
  uint8_t* Room(size_t size) {
    if (size > capacity_ - size_ || data_ == nullptr) Grow(std::max(size_ + size, 2 * capacity_));
    return data_ + size_;
  }
  void Advance(size_t size) { size_ += size; }
  /// Adds `size` bytes, and returns where they start, for the caller to fill.
  uint8_t* Extend(size_t size) {
    uint8_t* end = Room(size);
    size_ += size;
    return end;
  }
  void Append(Bytes bytes) {
    uint8_t* end = Extend(bytes.size());
    if (!bytes.empty()) std::memcpy(end, bytes.data(), bytes.size());
  }
  /// Appends the bytes of `value`.
  template <typename T>
  void Push(T value) {
    Store(Extend(sizeof(T)), value);
  }

  /// Moves the bytes into a mutable Arrow buffer without copying them. This buffer becomes empty.
  std::shared_ptr<arrow::Buffer> Finish();

 private:
  void Grow(size_t capacity);
  void Swap(Buffer& other) noexcept {
    std::swap(data_, other.data_);
    std::swap(size_, other.size_);
    std::swap(capacity_, other.capacity_);
  }

  uint8_t* data_ = nullptr;
  size_t size_ = 0;
  size_t capacity_ = 0;
};

/// The same memory pool, in the form that Arrow's builders and readers take.
arrow::MemoryPool* ArrowPool();

/// While any PoolLease lives, the memory pool keeps freed blocks for reuse, up to the peak of what
/// was in use at once. Without one it keeps at most 320 MiB.
class PoolLease {
 public:
  PoolLease();
  PoolLease(const PoolLease&) = delete;
  PoolLease& operator=(const PoolLease&) = delete;
  ~PoolLease();
};

}  // namespace recordmill
