#pragma once

#include <map>
#include <string>
#include <unordered_map>
#include <vector>

#include "base/buffer.h"
#include "base/wire.h"
#include "recordmill/flame.h"

namespace recordmill {

/// Numbers threads as they appear. A thread is its start time and its name.
using ThreadNumbers = std::map<std::pair<int64_t, std::string>, int32_t>;

/// Decodes the frames of one program's run, as puffin 0.19 and 0.20 serialise them. It keeps the
/// scope names, since a frame may carry only those that are new. One thread at a time.
class PuffinDecoder {
 public:
  /// Whether `head` starts a .puffin file or a bare frame, of any version.
  static bool Recognises(std::string_view head);
  /// What starts a file, before its frames.
  static constexpr std::string_view kFileMagic = "PUF0";
  static constexpr std::string_view kFrameMagic = "PFD4";

  /// `threads` outlives the decoder, and may be shared with others.
  explicit PuffinDecoder(ThreadNumbers& threads) : threads_(threads) {}

  /// Takes one frame from the front of `in`, which kPadding readable bytes follow. The scopes have
  /// the frame's own index, and last until the next call. Throws BadData.
  std::span<Scope> Decode(ByteReader& in);

 private:
  struct Site {
    std::string name;
    std::string file;
    int64_t line = 0;
  };

  void MergeSites(Bytes table);
  Bytes Decompress(uint8_t method, Bytes packed);
  void ReadThread(ByteReader& in, int64_t frame);
  void ReadScopes(Bytes stream, const Scope& common);

  ThreadNumbers& threads_;
  std::unordered_map<uint64_t, Site> sites_;
  std::unordered_map<uint64_t, Site> placeholders_;
  Buffer block_;
  std::vector<Scope> scopes_;
};

}  // namespace recordmill
