#include "source/row_reader.h"

namespace recordmill {
namespace {

constexpr size_t kLargestBlock = 256 * kKiB - kPadding;

}  // namespace

RowReader::RowReader(const Shard& shard, uint32_t number, std::unique_ptr<Input> input,
                     const RecordReading& reading)
    : path_(shard.path),
      number_(number),
      input_(std::move(input)),
      framing_(reading.format.MakeFraming(shard, reading.options)),
      survey_(reading.payload.MakeSurvey(shard, reading.options)),
      scanner_(path_, *input_, *framing_, reading.options.on_error == OnError::kSkip) {
  if (reading.format.traits().open_ended) scanner_.SearchAfterCuts();
}

RowReader::State RowReader::Advance(std::deque<Item>& out) {
  const Scanner::Event event = scanner_.Next();
  if (event == Scanner::Event::kWait) {
    memory_.reset();  // A log folder can hold thousands of files that will never grow again.
    return State::kWait;
  }
  if (event == Scanner::Event::kEnd) return State::kEnd;
  if (event == Scanner::Event::kFiller) survey_->AddFiller(scanner_.bytes());
  if (event == Scanner::Event::kDamage) {
    survey_->AddDamage();
    Damage damage = scanner_.damage();
    damage.where.record = next_record();
    lost_ += static_cast<int64_t>(damage.records_lost.value_or(0));
    out.push_back({.damage = std::make_shared<Damage>(std::move(damage))});
  } else {
    for (const Bytes payload : scanner_.payloads()) AddPayload(payload, out);
  }
  return State::kMore;
}

void RowReader::FlushPending(std::deque<Item>& out) {
  scanner_.AllowEarlyFrame();
  const size_t before = out.size();
  while (out.size() == before) {
    const State state = Advance(out);
    if (state == State::kMore) continue;
    if (state == State::kWait && scanner_.pending() > 0) {
      Warn(Error(Kind::kTruncated, {path_, scanner_.offset(), next_record()},
                 "the last record is still unfinished")
               .what());
    }
    return;
  }
}

void RowReader::AddPayload(Bytes payload, std::deque<Item>& out) {
  const uint64_t offset = scanner_.offset();
  const uint64_t size = scanner_.bytes().size();
  Tally tally;
  try {
    tally = survey_->Add(payload, offset, next_record());
  } catch (const BadData& bad) {
    out.push_back({.damage = std::make_shared<Damage>(
                       bad.kind(), Location{path_, offset, next_record()}, size, 1, bad.what())});
    ++lost_;
    return;
  }
  if (tally.rows == 0) return;
  if (!memory_ || memory_->capacity() - memory_->size() < payload.size()) {
    // Blocks start small and double, since a queue may hold the rows of thousands of tiny files.
    const size_t block = memory_ ? std::min(2 * memory_->capacity(), kLargestBlock) : 1;
    memory_ = std::make_shared<Buffer>();
    memory_->Reserve(std::max(payload.size(), block));
  }
  memory_->Append(payload);
  const Bytes copy = memory_->bytes().last(payload.size());
  for (uint32_t part = 0; part < tally.rows; ++part) {
    out.push_back({{copy, offset, next_record(), rows_, tally.note, number_, part}, size, memory_});
    ++rows_;
  }
}

}  // namespace recordmill
