#include "payloads/example/survey.h"

#include "base/checksum.h"
#include "base/limits.h"
#include "base/text.h"
#include "columns/types.h"
#include "payloads/example/key_table.h"
#include "payloads/example/wire.h"
#include "payloads/tfds/features.h"

// A bad record must leave no trace in the figures. So Parse() only notes what a record has, and
// Commit() adds that once all of it has been parsed. The exception is the usual entry, a single
// number of the kind that its key had before. That is counted at once, and taken back on failure.

namespace recordmill {
namespace {

template <typename Figures, typename Visit>
void ForEachNumber(Figures& key, Visit&& visit) {
  for (auto* number : {&key.records, &key.empty, &key.min_values, &key.max_values, &key.min_steps,
                       &key.max_steps, &key.contents}) {
    visit(*number);
  }
  for (auto& kind : key.kinds) {
    visit(kind.features);
    visit(kind.first_offset);
    visit(kind.first_record);
  }
}

/// What the survey needs to know of one Feature.
struct FeatureSummary {
  ValueKind kind = ValueKind::kNone;
  uint8_t contents = 0;  // Bits of Content.
  int64_t values = 0;
};

/// The keys of Features, or those of feature lists.
struct Keys {
  /// What the current record has for one key, until Commit().
  struct Pending {
    int32_t key;
    FeatureSummary feature;  // For a list, `values` is the number of steps.
    size_t first_step;       // For a list: where its steps start in ExampleSurvey::steps_.
  };
  /// As Hot::pending_index: the current record's entry is already counted in Hot::singles.
  static constexpr uint32_t kCounted = UINT32_MAX;
  /// The state of one key that the usual entry touches. It is small, so that it stays in the cache.
  struct Hot {
    uint64_t payload = 0;  // The serial number of the last payload that had the key.
    int64_t singles = 0;   // Features of one number of `kind` that are not yet in the figures.
    uint32_t pending_index = 0;  // For that payload: an index into `pending`, or kCounted.
    ValueKind kind = ValueKind::kNone;
  };

  [[gnu::always_inline]] int32_t Number(Bytes key) {
    const int32_t found = table.Find(key).number;
    return found != KeyTable::kMissing ? found : Introduce(key);
  }

  [[gnu::noinline]] int32_t Introduce(Bytes key) {
    if (!IsUtf8(AsText(key))) Corrupt("a key is not UTF-8");
    kMaxColumns.Check("a number of keys", table.size() + 1);
    figures.emplace_back();
    hot.emplace_back();
    pending.emplace_back();
    counted.emplace_back();
    if (AsText(key) == kRldsStepKey) rlds_step_key = table.size();
    return table.Add(AsText(key));
  }

  /// Counts a single number at once. Returns false if the key has not had one of this kind before,
  /// or has already come in this record.
  [[gnu::always_inline]] bool CountSingle(uint64_t payload, int32_t number, ValueKind kind) {
    Hot& key = hot[number];
    if (key.kind != kind || key.payload == payload) return false;
    key = {payload, key.singles + 1, kCounted, kind};
    counted[counted_keys] = number;
    ++counted_keys;
    return true;
  }

  /// Undoes CountSingle(), for a record that turns out to be bad.
  void TakeBack() {
    for (const int32_t number : std::span(counted).first(counted_keys)) {
      hot[number].singles -= hot[number].pending_index == kCounted ? 1 : 0;
    }
  }

  /// Keeps an entry for Commit(). A key that comes again in one record replaces its earlier entry.
  [[gnu::noinline]] void Note(uint64_t payload, const Pending& entry) {
    Hot& key = hot[entry.key];
    if (key.payload != payload || key.pending_index == kCounted) {
      key.singles -= key.payload == payload ? 1 : 0;
      key.payload = payload;
      key.pending_index = pending_keys;
      ++pending_keys;
    }
    pending[key.pending_index] = entry;
  }

  KeyFigures Figures(size_t key) const {
    KeyFigures all = figures[key];
    all.records += hot[key].singles;
    all.kinds[static_cast<size_t>(hot[key].kind)].features += hot[key].singles;
    return all;
  }

  // Invariant: the four vectors each have one item per key in the table.
  KeyTable table;
  std::vector<KeyFigures> figures;
  std::vector<Hot> hot;
  std::vector<Pending> pending;  // The first `pending_keys` belong to the current record.
  uint32_t pending_keys = 0;
  std::vector<int32_t> counted;  // The first `counted_keys` are the keys that CountSingle() took.
  size_t counted_keys = 0;
  std::optional<size_t> rlds_step_key;
};

class ExampleSurvey final : public Survey {
 public:
  explicit ExampleSurvey(bool expect_examples)
      : payload_(expect_examples ? ExampleFindings::kExample : ExampleFindings::kUndecided) {}

  Tally Add(Bytes payload, uint64_t offset, int64_t record) override {
    if (payload_ == ExampleFindings::kRaw) return {};
    const bool deciding = payload_ == ExampleFindings::kUndecided && !payload.empty();
    try {
      Parse(payload);
      if (deciding)
        payload_ = LooksLikeExample() ? ExampleFindings::kExample : ExampleFindings::kRaw;
    } catch (const BadData& bad) {
      features_.TakeBack();
      // Past a limit, a first payload in which no key was found is more likely not an Example.
      if (bad.kind() == Kind::kLimit && (!deciding || SawKeys())) throw;
      if (!deciding) {
        Corrupt("the payload is not an Example: {}; payload=\"raw\" reads it as bytes", bad.what());
      }
      payload_ = ExampleFindings::kRaw;
    }
    if (payload_ == ExampleFindings::kRaw) return {};
    if (unknown_ && !deciding && !SawKeys() && !expected_) {
      Corrupt(
          "the payload is a message of another type than the Examples before it; "
          "payload=\"raw\" reads it as bytes");
    }
    Commit(offset, record);
    return {.samples = RldsSteps()};
  }

  std::string Findings() const override {
    ExampleFindings findings{payload_, with_unknown_fields_};
    for (const auto& [keys, out] :
         {std::pair{&features_, &findings.features}, {&lists_, &findings.lists}}) {
      for (size_t key = 0; key < keys->figures.size(); ++key) {
        const KeyFigures figures = keys->Figures(key);
        if (figures.records > 0) (*out)[keys->table.name(static_cast<int32_t>(key))] = figures;
      }
    }
    return findings.Serialize();
  }

  bool settled() const override { return payload_ == ExampleFindings::kRaw; }

  uint64_t Revision() const override {
    uint64_t hash = HashCombine(payload_, with_unknown_fields_ > 0);
    for (const Keys* keys : {&features_, &lists_}) {
      for (size_t key = 0; key < keys->figures.size(); ++key) {
        const KeyFigures figures = keys->Figures(key);
        uint64_t facts = figures.min_values == figures.max_values ? figures.min_values + 1 : 0;
        facts = facts << 1 | (figures.records == records_);
        for (const auto& kind : figures.kinds) facts = facts << 1 | (kind.features > 0);
        hash = HashCombine(hash, facts);
      }
    }
    return hash;
  }

 private:
  bool SawKeys() const {
    return features_.counted_keys + features_.pending_keys + lists_.pending_keys > 0;
  }

  void Parse(Bytes payload) {
    ++payloads_;
    features_.counted_keys = 0;
    features_.pending_keys = 0;
    lists_.pending_keys = 0;
    steps_.clear();
    unknown_ = false;
    ForEachField(payload, [&](const WireField& field) {
      if (field.tag == kFirstField) {
        ParseFeatures(field.bytes);
      } else if (field.tag == kSecondField) {
        ParseLists(field.bytes);
      } else {
        unknown_ = true;
      }
    });
  }

  void ParseFeatures(Bytes map) {
    const uint64_t payload = payloads_;
    const auto on_number = [&](const NumberEntry& entry) {
      const int32_t key = features_.Number(entry.key);
      if (!features_.CountSingle(payload, key, entry.kind)) [[unlikely]] {
        features_.Note(payload, {key, {entry.kind, 0, 1}, 0});
      }
      return true;
    };
    const bool unknown = ForEachEntry(map, on_number, [&](Bytes entry) { ParseFeature(entry); });
    unknown_ |= unknown;
  }

  [[gnu::noinline]] void ParseFeature(Bytes bytes) {
    const Entry entry = ParseEntry(bytes);
    unknown_ |= entry.unknown;
    features_.Note(payloads_,
                   {features_.Number(entry.key), Measure(FeatureView::OfEntry(bytes)), 0});
  }

  void ParseLists(Bytes map) {
    const auto on_entry = [&](Bytes bytes) {
      const Entry entry = ParseEntry(bytes);
      const size_t first = steps_.size();
      const bool unknown =
          ForEachStep(bytes, [&](FeatureView step) { steps_.push_back(Measure(step)); });
      unknown_ |= unknown || entry.unknown;
      lists_.Note(payloads_,
                  {lists_.Number(entry.key), {.values = int64_t(steps_.size() - first)}, first});
    };
    const bool unknown = ForEachEntry(map, [](const NumberEntry&) { return false; }, on_entry);
    unknown_ |= unknown;
  }

  FeatureSummary Measure(FeatureView feature) {
    FeatureSummary seen{feature.kind()};
    feature.ForEachRun([&](Bytes run) {
      if (seen.kind != ValueKind::kBytes) {
        seen.values += static_cast<int64_t>(seen.kind == ValueKind::kFloat ? run.size() / 4
                                                                           : CountVarints(run));
        return;
      }
      ++seen.values;
      if (run.empty()) return;
      const std::string_view image = ImageFormatOf(run);
      seen.contents |= image.empty() ? kOtherBytes : image == "PNG" ? kPng : kJpeg;
    });
    unknown_ |= feature.unknown();
    return seen;
  }

  /// Protobuf accepts many other messages as Examples: with no features, or with nested messages
  /// for keys and no values. So it takes a typed value, or nothing unknown and keys that are text.
  bool LooksLikeExample() const {
    bool typed = std::ranges::any_of(
        steps_, [](const FeatureSummary& s) { return s.kind != ValueKind::kNone; });
    bool plain = !unknown_;
    for (const Keys* keys : {&features_, &lists_}) {
      for (const Keys::Pending& entry : std::span(keys->pending).first(keys->pending_keys)) {
        const std::string& name = keys->table.name(entry.key);
        typed |= entry.feature.kind != ValueKind::kNone &&
                 (!unknown_ || entry.feature.values > 0 || !name.empty());
        plain &= !name.empty() && Printable(name) == name;
      }
    }
    return typed || plain;
  }

  uint32_t RldsSteps() const {
    if (!features_.rlds_step_key) return 0;
    const Keys::Hot& key = features_.hot[*features_.rlds_step_key];
    if (key.payload != payloads_) return 0;
    return key.pending_index == Keys::kCounted
               ? 1
               : features_.pending[key.pending_index].feature.values;
  }

  void Commit(uint64_t offset, int64_t record) {
    ++records_;
    with_unknown_fields_ += unknown_ ? 1 : 0;
    const auto add = [&](KeyFigures& figures, const FeatureSummary& seen) {
      KeyFigures::OfKind& kind = figures.kinds[static_cast<size_t>(seen.kind)];
      if (kind.features == 0) kind = {0, offset, record};
      ++kind.features;
      if (seen.kind == ValueKind::kNone) return;
      figures.empty += seen.values == 0 ? 1 : 0;
      figures.min_values = std::min(figures.min_values, seen.values);
      figures.max_values = std::max(figures.max_values, seen.values);
      figures.contents |= seen.contents;
    };
    for (const Keys::Pending& entry : std::span(features_.pending).first(features_.pending_keys)) {
      Keys::Hot& hot = features_.hot[entry.key];
      const FeatureSummary& seen = entry.feature;
      ++features_.figures[entry.key].records;
      add(features_.figures[entry.key], seen);
      // From now on CountSingle() takes this key's single numbers.
      if (seen.values == 1 && hot.kind == ValueKind::kNone && seen.kind != ValueKind::kBytes)
        hot.kind = seen.kind;
    }
    for (const Keys::Pending& entry : std::span(lists_.pending).first(lists_.pending_keys)) {
      KeyFigures& figures = lists_.figures[entry.key];
      ++figures.records;
      figures.min_steps = std::min(figures.min_steps, entry.feature.values);
      figures.max_steps = std::max(figures.max_steps, entry.feature.values);
      for (const FeatureSummary& step :
           std::span(steps_).subspan(entry.first_step, entry.feature.values)) {
        add(figures, step);
      }
    }
  }

  ExampleFindings::Payload payload_;
  bool expected_ = payload_ == ExampleFindings::kExample;
  Keys features_;
  Keys lists_;
  std::vector<FeatureSummary> steps_;  // Of all feature lists in the current record.
  bool unknown_ = false;   // Whether the current record has a field that an Example does not.
  uint64_t payloads_ = 0;  // The serial number of the current payload, from 1.
  int64_t records_ = 0;    // Those that were committed.
  int64_t with_unknown_fields_ = 0;
};

}  // namespace

std::string ExampleFindings::Serialize() const {
  std::string out;
  AppendVarint(out, payload);
  AppendVarint(out, with_unknown_fields);
  for (const auto* keys : {&features, &lists}) {
    AppendVarint(out, keys->size());
    for (const auto& [name, figures] : *keys) {
      AppendSized(out, name);
      ForEachNumber(figures, [&](auto number) { AppendVarint(out, number); });
    }
  }
  return out;
}

ExampleFindings ExampleFindings::Parse(std::string_view stored) {
  ByteReader in(AsBytes(stored));
  ExampleFindings findings;
  findings.payload = static_cast<Payload>(in.Varint() % 3);
  findings.with_unknown_fields = static_cast<int64_t>(in.Varint());
  for (auto* keys : {&findings.features, &findings.lists}) {
    for (uint64_t left = in.Varint(); left > 0; --left) {
      ForEachNumber((*keys)[in.Text()], [&](auto& number) { number = in.Varint(); });
    }
  }
  return findings;
}

std::unique_ptr<Survey> MakeExampleSurvey(bool expect_examples) {
  return std::make_unique<ExampleSurvey>(expect_examples);
}

}  // namespace recordmill
