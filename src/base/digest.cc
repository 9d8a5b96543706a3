#include "base/digest.h"

#include <fmt/format.h>
#include <openssl/evp.h>

#include <array>

#define XXH_INLINE_ALL
#include <xxhash.h>

#include "base/fail.h"

namespace recordmill {
namespace {

class OpenSslDigest final : public Digest {
 public:
  /// Returns false if OpenSSL does not offer the function, as it may not in FIPS mode.
  bool Start(const EVP_MD* function) {
    return context_ && EVP_DigestInit_ex(context_.get(), function, nullptr) == 1;
  }

  void Add(Bytes bytes) override {
    Require(EVP_DigestUpdate(context_.get(), bytes.data(), bytes.size()));
  }

  std::string Finish() override {
    std::array<uint8_t, EVP_MAX_MD_SIZE> digest{};
    unsigned size = 0;
    Require(EVP_DigestFinal_ex(context_.get(), digest.data(), &size));
    return fmt::format("{:02x}", fmt::join(std::span(digest).first(size), ""));
  }

 private:
  static void Require(int status) {
    if (status != 1) Fail(Kind::kIo, {}, "OpenSSL failed to compute a digest");
  }

  std::unique_ptr<EVP_MD_CTX, void (*)(EVP_MD_CTX*)> context_{EVP_MD_CTX_new(), EVP_MD_CTX_free};
};

class Xxh32 final : public Digest {
 public:
  Xxh32() { XXH32_reset(&state_, 0); }
  void Add(Bytes bytes) override { XXH32_update(&state_, bytes.data(), bytes.size()); }
  std::string Finish() override { return fmt::format("{:08x}", XXH32_digest(&state_)); }

 private:
  XXH32_state_t state_{};
};

class Xxh64 final : public Digest {
 public:
  Xxh64() { XXH64_reset(&state_, 0); }
  void Add(Bytes bytes) override { XXH64_update(&state_, bytes.data(), bytes.size()); }
  std::string Finish() override { return fmt::format("{:016x}", XXH64_digest(&state_)); }

 private:
  XXH64_state_t state_{};
};

/// The two widths of XXH3 differ only in their last step.
class Xxh3 final : public Digest {
 public:
  explicit Xxh3(int bits) : bits_(bits) { XXH3_64bits_reset(&state_); }
  void Add(Bytes bytes) override { XXH3_64bits_update(&state_, bytes.data(), bytes.size()); }
  std::string Finish() override {
    if (bits_ == 64) return fmt::format("{:016x}", XXH3_64bits_digest(&state_));
    const XXH128_hash_t digest = XXH3_128bits_digest(&state_);
    return fmt::format("{:016x}{:016x}", digest.high64, digest.low64);
  }

 private:
  XXH3_state_t state_{};
  int bits_;
};

struct OpenSslFunction {
  std::string_view name;
  const EVP_MD* (*get)();
};

constexpr OpenSslFunction kOpenSslFunctions[] = {
    {"md5", EVP_md5},           {"sha1", EVP_sha1},          {"sha224", EVP_sha224},
    {"sha256", EVP_sha256},     {"sha384", EVP_sha384},      {"sha512", EVP_sha512},
    {"sha3_224", EVP_sha3_224}, {"sha3_256", EVP_sha3_256},  {"sha3_384", EVP_sha3_384},
    {"sha3_512", EVP_sha3_512}, {"blake2b", EVP_blake2b512}, {"blake2s", EVP_blake2s256},
};

}  // namespace

std::unique_ptr<Digest> MakeDigest(const std::string& function) {
  if (function == "xxh32") return std::make_unique<Xxh32>();
  if (function == "xxh64") return std::make_unique<Xxh64>();
  if (function == "xxh3_64") return std::make_unique<Xxh3>(64);
  if (function == "xxh3_128" || function == "xxh128") return std::make_unique<Xxh3>(128);
  for (const OpenSslFunction& known : kOpenSslFunctions) {
    if (known.name != function) continue;
    auto digest = std::make_unique<OpenSslDigest>();
    if (digest->Start(known.get())) return digest;
  }
  return nullptr;
}

}  // namespace recordmill
