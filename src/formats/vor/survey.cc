#include "formats/vor/survey.h"

namespace recordmill::vor {
namespace {

class CaptureSurvey final : public Survey {
 public:
  Tally Add(Bytes payload, uint64_t offset, int64_t /*record*/) override {
    if (offset == 0) {
      Begin(ParseHeader(payload));
      return {.rows = 0};
    }
    if (!begun_) Corrupt("the record cannot be read without the capture's header");
    if (!payload.empty() && payload[0] == kDeclaration) {
      Declare(ParseDeclaration(payload));
      return {.rows = 0};
    }
    Count(Frame(payload, contents_.system_columns));
    return {};
  }

  std::string Findings() const override {
    std::string out;
    AppendVarint(out, contents_.flame_enabled ? 1 : 0);
    AppendVarint(out, contents_.system_columns);
    AppendVarint(out, contents_.flames);
    for (size_t id = 0; id < contents_.metrics.size(); ++id) {
      AppendSized(out, contents_.metrics[id].name);
      AppendSized(out, contents_.metrics[id].unit);
      AppendVarint(out, contents_.present[id]);
    }
    return out;
  }

  uint64_t Revision() const override { return contents_.metrics.size() + (begun_ ? 1 : 0); }

 private:
  void Begin(Header header) {
    begun_ = true;
    contents_.flame_enabled = header.flame_enabled;
    contents_.system_columns = header.system.size();
    for (Metric& metric : header.system) AddMetric(std::move(metric));
  }

  void Declare(Declaration declaration) {
    if (declaration.id < contents_.metrics.size()) {
      // As where a second capture follows: the id no longer stands for what it did.
      const Metric& first = contents_.metrics[declaration.id];
      reused_[declaration.id] =
          first.name != declaration.metric.name || first.unit != declaration.metric.unit;
    }
    if (declaration.id != contents_.metrics.size()) {
      Corrupt("'{}' is declared with the id {}, but the next id is {}", declaration.metric.name,
              declaration.id, contents_.metrics.size());
    }
    AddMetric(std::move(declaration.metric));
  }

  void AddMetric(Metric metric) {
    contents_.metrics.push_back(std::move(metric));
    contents_.present.push_back(0);
    last_frame_.push_back(0);
    reused_.push_back(false);
  }

  void Count(const Frame& frame) {
    for (size_t i = 0; i < frame.user_values(); ++i) {
      CheckUserId(frame.id(i), contents_.system_columns, last_frame_.size());
      if (reused_[frame.id(i)]) Corrupt("the id {} has been declared for two metrics", frame.id(i));
    }
    ++frames_;
    for (size_t i = 0; i < frame.user_values(); ++i) {
      if (std::exchange(last_frame_[frame.id(i)], frames_) != frames_) {
        ++contents_.present[frame.id(i)];
      }
    }
    if (!frame.flame().empty()) ++contents_.flames;
  }

  bool begun_ = false;
  Contents contents_;
  int64_t frames_ = 0;
  std::vector<int64_t> last_frame_;  // By id, so that a value given twice counts once.
  std::vector<bool> reused_;
};

}  // namespace

Contents Contents::Parse(std::string_view findings) {
  ByteReader in(AsBytes(findings));
  Contents contents;
  contents.flame_enabled = in.Varint() != 0;
  contents.system_columns = in.Varint();
  contents.flames = static_cast<int64_t>(in.Varint());
  while (!in.done()) {
    contents.metrics.push_back({.name = in.Text(), .unit = in.Text()});
    contents.present.push_back(static_cast<int64_t>(in.Varint()));
  }
  if (contents.system_columns > contents.metrics.size()) Corrupt("its index lacks a system column");
  return contents;
}

std::unique_ptr<Survey> MakeCaptureSurvey() { return std::make_unique<CaptureSurvey>(); }

}  // namespace recordmill::vor
