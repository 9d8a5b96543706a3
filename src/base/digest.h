#pragma once

#include <memory>
#include <string>

#include "base/bytes.h"

namespace recordmill {

/// Computes the digest of a whole file, part by part. One thread at a time.
class Digest {
 public:
  virtual ~Digest() = default;

  virtual void Add(Bytes bytes) = 0;
  /// Returns the digest in lower-case hexadecimal. Call it once, and last.
  virtual std::string Finish() = 0;
};

/// `function` is a name from Python's `hashlib` or `xxhash`, such as "sha1" or "xxh3_64". Returns
/// null for a function that is not known, or that this system's OpenSSL does not offer.
std::unique_ptr<Digest> MakeDigest(const std::string& function);

}  // namespace recordmill
