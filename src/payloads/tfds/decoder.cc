#include "payloads/tfds/decoder.h"

#include <arrow/record_batch.h>

#include <algorithm>
#include <nlohmann/json.hpp>
#include <set>

namespace recordmill {
namespace {

class TfdsDecoder final : public Decoder {
 public:
  /// `order` numbers the columns of `declared` and then those of `stored`, which may be null.
  TfdsDecoder(std::vector<TfdsColumn> declared, std::shared_ptr<const Decoder> stored,
              std::vector<size_t> order, std::string metadata)
      : declared_(std::move(declared)),
        stored_(std::move(stored)),
        order_(std::move(order)),
        metadata_(std::move(metadata)) {
    std::vector<ExampleColumn> keys;
    for (const TfdsColumn& column : declared_) {
      keys.insert(keys.end(), column.keys().begin(), column.keys().end());
    }
    keys_ = MakeExampleDecoder(std::move(keys), {});
    arrow::FieldVector fields;
    for (const size_t at : order_) {
      fields.push_back(at < declared_.size() ? declared_[at].field()
                                             : stored_->schema()->field(StoredIndex(at)));
    }
    schema_ = arrow::schema(std::move(fields));
  }

  std::shared_ptr<arrow::Schema> schema() const override { return schema_; }

  std::shared_ptr<const Decoder> Select(std::span<const int> columns) const override {
    const auto is_declared = [&](int column) { return order_[column] < declared_.size(); };
    const size_t declared_count = std::ranges::count_if(columns, is_declared);
    std::vector<TfdsColumn> declared;
    std::vector<int> stored;
    std::vector<size_t> order;
    for (const int column : columns) {
      if (is_declared(column)) {
        order.push_back(declared.size());
        declared.push_back(declared_[order_[column]]);
      } else {
        order.push_back(declared_count + stored.size());
        stored.push_back(StoredIndex(order_[column]));
      }
    }
    return std::make_shared<TfdsDecoder>(std::move(declared),
                                         stored.empty() ? nullptr : stored_->Select(stored),
                                         std::move(order), metadata_);
  }

  BatchPtr Decode(std::span<const Row> rows) const override {
    const arrow::ArrayDataVector lists = keys_->Decode(rows)->column_data();
    std::vector<ArrayPtr> built;
    std::span<const ArrayPtr> rest = lists;
    for (const TfdsColumn& column : declared_) {
      built.push_back(column.Build(rest.first(column.keys().size())));
      rest = rest.subspan(column.keys().size());
    }
    if (stored_) {
      const BatchPtr stored = stored_->Decode(rows);
      built.insert(built.end(), stored->column_data().begin(), stored->column_data().end());
    }
    std::vector<ArrayPtr> columns;
    for (const size_t at : order_) columns.push_back(std::move(built[at]));
    return MakeBatch(schema_, rows.size(), std::move(columns));
  }

  void Describe(Description& out) const override {
    out.payload = "example";
    out.metadata = metadata_;
    nlohmann::json::parse(metadata_).at("labels").get_to(out.classes);
  }

 private:
  int StoredIndex(size_t at) const { return static_cast<int>(at - declared_.size()); }

  std::vector<TfdsColumn> declared_;
  std::shared_ptr<const Decoder> stored_;
  std::vector<size_t> order_;
  std::string metadata_;
  std::shared_ptr<const Decoder> keys_;
  std::shared_ptr<arrow::Schema> schema_;
};

bool IsAtOrUnder(const std::string& key, const std::set<std::string>& paths) {
  for (size_t end = key.size(); end != std::string::npos && end > 0;
       end = key.rfind('/', end - 1)) {
    if (paths.contains(key.substr(0, end))) return true;
  }
  return paths.contains("");
}

}  // namespace

std::shared_ptr<const Decoder> MakeTfdsDecoder(std::vector<TfdsColumn> columns,
                                               const std::vector<std::string>& opaque,
                                               const std::shared_ptr<const Decoder>& surveyed,
                                               std::string metadata) {
  std::vector<size_t> order;
  std::set<std::string> taken;
  for (const TfdsColumn& column : columns) {
    order.push_back(order.size());
    taken.insert(column.field()->name());
  }
  if (!opaque.empty()) {
    const std::set<std::string> paths(opaque.begin(), opaque.end());
    const std::vector<std::string> keys = surveyed->schema()->field_names();
    for (size_t i = 0; i < keys.size(); ++i) {
      if (IsAtOrUnder(keys[i], paths) && !IsAtOrUnder(keys[i], taken)) {
        order.push_back(columns.size() + i);
      }
    }
  }
  return std::make_shared<TfdsDecoder>(std::move(columns), opaque.empty() ? nullptr : surveyed,
                                       std::move(order), std::move(metadata));
}

}  // namespace recordmill
