#pragma once

#include <deque>
#include <memory>
#include <optional>

#include "index/record_reading.h"
#include "index/scanner.h"

namespace recordmill {

/// Reads one file from front to back, with no index: surveys its payloads and queues their rows.
class RowReader {
 public:
  /// A row, or the damage that stands at this place in the file.
  struct Item {
    Row row{};
    uint64_t frame_size = 0;
    std::shared_ptr<const Buffer> memory{};  ///< Holds the row's payload.
    std::shared_ptr<const Damage> damage{};
  };
  enum class State { kMore, kWait, kEnd };

  /// `input` gives uncompressed bytes. Rows are marked as those of shard `number`.
  RowReader(const Shard& shard, uint32_t number, std::unique_ptr<Input> input,
            const RecordReading& reading);

  /// Appends the items of the next frame, if there is one. Never waits.
  State Advance(std::deque<Item>& out);
  /// Call it when the writer has gone quiet. It appends a last frame that was only waiting for the
  /// start of the next, or warns that the last frame is unfinished. Reading can go on afterwards.
  void FlushPending(std::deque<Item>& out);
  void Wait() { input_->Wait(); }

  const Survey& survey() const { return *survey_; }
  int64_t rows() const { return rows_; }

 private:
  int64_t next_record() const { return rows_ + lost_; }
  void AddPayload(Bytes payload, std::deque<Item>& out);

  std::string path_;
  uint32_t number_;
  std::unique_ptr<Input> input_;
  std::unique_ptr<Framing> framing_;
  std::unique_ptr<Survey> survey_;
  Scanner scanner_;
  std::shared_ptr<Buffer> memory_;
  int64_t rows_ = 0;
  int64_t lost_ = 0;  // Records lost so far, where they could be counted.
};

}  // namespace recordmill
