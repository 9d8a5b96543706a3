#include "payloads/json/builder.h"

#include <cmath>

#include "base/fail.h"

namespace recordmill::json {
namespace {

bool HasOffsets(const Plan& plan) {
  return plan.step == Plan::kText || plan.step == Plan::kJson || plan.step == Plan::kList;
}

/// Of one value in a builder's `values_`; 0 where that varies, or there is none.
size_t WidthOf(const Plan& plan) {
  if (plan.step == Plan::kBool) return 1;
  return plan.step == Plan::kInt64 || plan.step == Plan::kUint64 || plan.step == Plan::kDouble ? 8
                                                                                               : 0;
}

double ReadDouble(Value& value) {
  const char* const start = StartOf(value);
  double number = 0;
  if (*start == 'N') return NAN;
  if (value.get_double().get(number) == simdjson::SUCCESS) return number;
  // What is left of a sound number is the word, or too large a one; Python reads that as infinite.
  if (JudgeWord(start) != Shape::kFloat) RefuseJson(simdjson::INCORRECT_TYPE);
  return *start == '-' ? -INFINITY : INFINITY;
}

}  // namespace

Builder::Builder(const Plan& plan, Parser& parser) : plan_(plan), parser_(parser) {
  if (HasOffsets(plan)) offsets_.Push<int64_t>(0);
  children_.reserve(plan.children.size());
  for (const Plan& child : plan.children) children_.emplace_back(child, parser);
}

void Builder::AddObject(Object object) {
  size_t next = 0;
  parser_.ForEachMember(object, [&](std::string_view key, Value& value) {
    std::optional<size_t> place;
    if (plan_.step == Plan::kStruct) place = plan_.keys.Find(key, next);
    if (plan_.step == Plan::kMember && key == plan_.path[0]) place = 0;
    if (!place) return;
    next = *place + 1;
    // If the key has come before in this object, that value is dropped: the last one wins.
    Builder& child = children_[*place];
    if (child.rows_ != rows_) child.Resize(rows_);
    child.Add(value);
  });
  EndRow(true);
}

void Builder::Add(Value& value) {
  const char first = *StartOf(value);
  const bool nested =
      plan_.step == Plan::kList || plan_.step == Plan::kStruct || plan_.step == Plan::kMember;
  if (first == 'n' || plan_.step == Plan::kNull ||
      (nested && first != (plan_.step == Plan::kList ? '[' : '{'))) {
    return Resize(rows_ + 1);
  }
  switch (plan_.step) {
    case Plan::kText:
      parser_.AppendText(Take(value.get_raw_json_string()), values_);
      break;
    case Plan::kJson: {
      const size_t start = values_.size();
      AddJson(value, plan_.path);
      if (AsText(values_.bytes()).substr(start) != "null") break;
      values_.Resize(start);
      return EndRow(false);
    }
    case Plan::kList:
      Parser::ForEachItem(value, [&](Value& item) { children_[0].Add(item); });
      break;
    case Plan::kStruct:
    case Plan::kMember:
      return AddObject(Take(value.get_object()));
    default:
      AddNumber(value);
  }
  EndRow(true);
}

void Builder::AddNumber(Value& value) {
  if (plan_.step == Plan::kInt64) {
    values_.Push(Take(value.get_int64()));
  } else if (plan_.step == Plan::kUint64) {
    values_.Push(Take(value.get_uint64()));
  } else if (plan_.step == Plan::kDouble) {
    values_.Push(ReadDouble(value));
  } else {
    values_.Push<uint8_t>(Take(value.get_bool()) ? 1 : 0);
  }
}

void Builder::AddJson(Value& value, std::span<const std::string> path) {
  const size_t start = values_.size();
  const char first = *StartOf(value);
  if (path.empty()) {
    values_.Append(AsBytes(TextOf(value)));
  } else if (first == '[') {
    values_.Push('[');
    Parser::ForEachItem(value, [&](Value& item) {
      if (values_.size() > start + 1) values_.Push(',');
      AddJson(item, path);
    });
    values_.Push(']');
  } else if (first == '{') {
    parser_.ForEachMember(Take(value.get_object()), [&](std::string_view key, Value& member) {
      if (key != path[0]) return;
      values_.Resize(start);
      AddJson(member, path.subspan(1));
    });
  }
  if (values_.size() == start) values_.Append(AsBytes("null"));
}

void Builder::EndRow(bool present) {
  present_.Push<uint8_t>(present ? 1 : 0);
  ++rows_;
  if (!HasOffsets(plan_)) return;
  offsets_.Push(plan_.step == Plan::kList ? children_[0].rows_
                                          : static_cast<int64_t>(values_.size()));
}

void Builder::Resize(int64_t rows) {
  const size_t width = WidthOf(plan_);
  while (rows_ < rows) {
    std::memset(values_.Extend(width), 0, width);
    EndRow(false);
  }
  if (rows_ == rows) return;
  rows_ = rows;
  present_.Resize(rows);
  const int64_t kept = HasOffsets(plan_) ? offsets_.as<int64_t>()[rows] : rows;
  if (HasOffsets(plan_)) offsets_.Resize((rows + 1) * sizeof(int64_t));
  if (children_.empty()) values_.Resize(HasOffsets(plan_) ? kept : kept * width);
  for (Builder& child : children_) child.Resize(std::min(child.rows_, kept));
}

void Builder::Extrapolate(double factor) {
  values_.Reserve(static_cast<size_t>(static_cast<double>(values_.size()) * factor));
  for (Builder& child : children_) child.Extrapolate(factor);
}

ArrayPtr Builder::Finish() {
  if (plan_.step == Plan::kNull) return arrow::ArrayData::Make(plan_.type, rows_, {nullptr}, rows_);
  std::vector<ArrayPtr> children;
  for (Builder& child : children_) {
    if (plan_.step != Plan::kList) child.Resize(rows_);
    children.push_back(child.Finish());
  }
  ArrayPtr array;
  if (plan_.step == Plan::kMember) return children[0];
  if (plan_.step == Plan::kStruct) {
    array = arrow::ArrayData::Make(plan_.type, rows_, {nullptr}, std::move(children), 0);
  } else if (plan_.step == Plan::kList) {
    array = ListArray(std::move(offsets_), children[0]);
    array->type = plan_.type;
  } else if (HasOffsets(plan_)) {
    array = BytesArray(plan_.type, std::move(offsets_), std::move(values_));
  } else {
    array = NumberArray(plan_.type, std::move(values_));
  }
  return WithPresence(std::move(array), present_.bytes());
}

}  // namespace recordmill::json
