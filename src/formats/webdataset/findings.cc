#include "formats/webdataset/findings.h"

#include "base/limits.h"
#include "base/text.h"
#include "base/wire.h"

namespace recordmill::webdataset {
namespace {

constexpr Oddity Findings::* kOddities[] = {&Findings::scattered, &Findings::links,
                                            &Findings::strays, &Findings::later_archives};

}  // namespace

Findings Findings::Parse(std::string_view stored) {
  ByteReader in(AsBytes(stored));
  Findings found{.samples = in.Varint()};
  for (uint64_t left = in.Varint(); left > 0; --left) {
    const std::string name = in.Text();
    const bool possible = IsUtf8(name) && name != kKeyColumn && name.find('/') == name.npos;
    if (!possible || found.names.Find(name)) Corrupt("the stored schema has a wrong field");
    found.names.Add(name);
    found.fields.push_back({in.Varint(), in.Text(), arrays::ArrayShape::Parse(in)});
  }
  found.json = in.Text();
  for (const auto oddity : kOddities) found.*oddity = {in.Varint(), in.Text()};
  return found;
}

std::string Findings::Serialize() const {
  std::string out;
  AppendVarint(out, samples);
  AppendVarint(out, fields.size());
  for (size_t i = 0; i < fields.size(); ++i) {
    const FieldFindings& field = fields[i];
    AppendSized(out, names.name(i));
    AppendVarint(out, field.present);
    AppendSized(out, field.image_format);
    field.arrays.Serialize(out);
  }
  AppendSized(out, json);
  for (const auto oddity : kOddities) {
    AppendVarint(out, (this->*oddity).count);
    AppendSized(out, (this->*oddity).first);
  }
  return out;
}

void Findings::AddFieldsOf(const Findings& later) {
  samples += later.samples;
  for (size_t i = 0; i < later.fields.size(); ++i) {
    const FieldFindings& more = later.fields[i];
    FieldFindings& field = fields[FindOrAdd(later.names.name(i), i)];
    field.present += more.present;
    if (field.image_format.empty()) field.image_format = more.image_format;
    field.arrays.Merge(more.arrays);
  }
  kMaxColumns.Check("a number of fields", fields.size());
}

size_t Findings::FindOrAdd(std::string_view field, size_t likely) {
  if (const std::optional<size_t> place = names.Find(field, likely)) return *place;
  names.Add(field);
  fields.emplace_back();
  return fields.size() - 1;
}

}  // namespace recordmill::webdataset
