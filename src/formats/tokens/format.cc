#include "formats/tokens/format.h"

#include "base/skip_log.h"
#include "base/threads.h"
#include "formats/tokens/headers.h"
#include "formats/tokens/megatron.h"
#include "formats/tokens/source.h"
#include "index/index_cache.h"

namespace recordmill {
namespace {

constexpr uint64_t kLongestMagic = 9;

/// `path` with `other` in place of `ending`, if it ends so.
std::optional<std::string> Renamed(const std::string& path, std::string_view ending,
                                   std::string_view other) {
  if (!path.ends_with(ending)) return std::nullopt;
  return path.substr(0, path.size() - ending.size()).append(other);
}

bool IsNamedLikeTokens(const std::string& path) {
  return path.ends_with(".bin") || path.ends_with(".npy") || path.ends_with(".ds");
}

class Tokens final : public TableFormat {
 public:
  Tokens()
      : TableFormat({.name = "tokens",
                     .side_files = {".idx", ".ds.index", ".ds.loss", ".ds.metadata"},
                     .options = {"dtype", "separator"},
                     .own_schema = true,
                     .secondary = true}) {}

  Match Detect(Bytes head, bool /*whole*/) const override {
    if (tokens::IsMegatronIndex(AsText(head))) return Match::kYes;
    try {
      return tokens::ReadHeader(head) ? Match::kYes : Match::kNo;
    } catch (const BadData& bad) {
      return bad.kind() == Kind::kUnsupported ? Match::kNo : Match::kDamaged;
    }
  }

  std::optional<std::string> DataFileOf(const std::string& path,
                                        const OpenOptions& options) const override {
    const auto open = [&](const std::optional<std::string>& other) {
      return other ? OpenIfPresent(*other, options.storage) : nullptr;
    };
    const auto is_megatron = [](const std::shared_ptr<const File>& index) {
      return index && tokens::IsMegatronIndex(ReadHead(*index, kLongestMagic));
    };
    if (IsNamedLikeTokens(path)) {
      const bool certain =
          options.options.contains("dtype") || is_megatron(open(Renamed(path, ".bin", ".idx"))) ||
          open(Renamed(path, ".ds", ".ds.index")) || open(Renamed(path, ".ds", ".ds.metadata")) ||
          open(Renamed(path, ".npy", ".csv.gz"));
      return certain ? std::optional(path) : std::nullopt;
    }
    if (path.ends_with(".idx") && is_megatron(open(path))) return Renamed(path, ".idx", ".bin");
    if (auto data = Renamed(path, ".csv.gz", ".npy"); open(data)) return data;
    for (const std::string_view ending : {".ds.index", ".ds.loss", ".ds.metadata"}) {
      if (auto data = Renamed(path, ending, ".ds"); data && open(path)) return data;
    }
    return std::nullopt;
  }

  std::string AdviceOn(const std::string& path, Bytes head) const override {
    try {
      tokens::ReadHeader(head);
    } catch (const BadData& bad) {
      return bad.what();
    }
    if (!IsNamedLikeTokens(path)) return {};
    return fmt::format("if it holds tokens: {}{}",
                       path.ends_with(".bin") ? "Megatron's need their .idx beside them; " : "",
                       tokens::AskForType(head));
  }

  SourcePtr Open(const Layout& layout, const OpenOptions& options,
                 const std::shared_ptr<SkipLog>& skip_log) const override {
    const tokens::TokenOptions parsed(options.options);
    const SideCache cache(IndexFolder(options), options.storage);
    std::vector<std::optional<tokens::TokenShard>> opened(layout.shards.size());
    std::vector<std::optional<Damage>> losses(opened.size());
    const bool remote = !opened.empty() && layout.shards[0].file->remote();
    ParallelFor(opened.size(), remote ? kRemoteThreads : AvailableCores(), [&](size_t i) {
      const std::shared_ptr<const File>& file = layout.shards[i].file;
      try {
        opened[i].emplace(tokens::OpenTokenFile(file, parsed, options.storage), cache);
        losses[i] = opened[i]->damage();
      } catch (const Error& error) {
        if (error.kind() != Kind::kCorrupt && error.kind() != Kind::kTruncated) throw;
        // Without its header or its list of documents, nothing in the file can be found.
        losses[i] = Damage{error.kind(), error.where(), file->size(), {}, error.detail()};
      }
    });
    std::vector<tokens::TokenShard> shards;
    for (size_t i = 0; i < opened.size(); ++i) {
      if (losses[i]) skip_log->Report(*losses[i]);
      if (opened[i]) shards.push_back(*std::move(opened[i]));
    }
    return tokens::MakeSource(std::make_shared<tokens::TokenTable>(std::move(shards)), skip_log);
  }
};

}  // namespace

const Format& TokensFormat() { return Immortal<Tokens>(); }

}  // namespace recordmill
