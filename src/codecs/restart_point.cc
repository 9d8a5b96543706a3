// A stored restart point is four varints (the bit in the file, the offset in the content, where
// reading can stop, and the size of the history), and then the history as a sized deflate stream.

#include <isa-l/igzip_lib.h>

#include "codecs/decompressor.h"
#include "codecs/deflate_decoder.h"

namespace recordmill {
namespace {

std::string PackHistory(Bytes history) {
  if (history.empty()) return {};
  std::string out(history.size() + history.size() / 1000 + 64, '\0');
  const auto stream = std::make_unique_for_overwrite<isal_zstream>();
  isal_deflate_stateless_init(stream.get());
  stream->level = 1;
  stream->end_of_stream = 1;
  stream->next_in = const_cast<uint8_t*>(history.data());
  stream->avail_in = history.size();
  stream->next_out = reinterpret_cast<uint8_t*>(out.data());
  stream->avail_out = out.size();
  if (isal_deflate_stateless(stream.get()) != COMP_OK) Fail(Kind::kIo, {}, "cannot deflate");
  out.resize(stream->total_out);
  return out;
}

std::string UnpackHistory(Bytes packed, size_t size) {
  std::string out(size, '\0');
  const auto state = std::make_unique_for_overwrite<inflate_state>();
  isal_inflate_init(state.get());
  state->next_in = const_cast<uint8_t*>(packed.data());
  state->avail_in = packed.size();
  state->next_out = reinterpret_cast<uint8_t*>(out.data());
  state->avail_out = size;
  if (isal_inflate_stateless(state.get()) != ISAL_DECOMP_OK || state->avail_out != 0) {
    Corrupt("a restart point holds broken deflate data");
  }
  return out;
}

}  // namespace

void RestartPoint::AppendTo(std::string& out, uint64_t file_end) const {
  for (const uint64_t number : {file_bit_, offset_, file_end, history_.size()}) {
    AppendVarint(out, number);
  }
  AppendSized(out, PackHistory(AsBytes(history_)));
}

RestartPoint RestartPoint::Parse(ByteReader& in, bool with_state, uint64_t& file_end) {
  RestartPoint point;
  point.file_bit_ = in.Varint();
  point.offset_ = in.Varint();
  file_end = in.Varint();
  const uint64_t history_size = in.Varint();
  const Bytes packed = in.Sized();
  if (history_size > kDeflateHistory || point.file_offset() > file_end) {
    Corrupt("a restart point is astray");
  }
  if (with_state && history_size > 0) point.history_ = UnpackHistory(packed, history_size);
  return point;
}

}  // namespace recordmill
