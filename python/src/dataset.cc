#include "recordmill/dataset.h"

#include <arrow/array/array_primitive.h>
#include <nanobind/ndarray.h>
#include <nanobind/stl/map.h>
#include <nanobind/stl/pair.h>
#include <nanobind/stl/variant.h>

#include "bindings.h"
#include "recordmill/statistics.h"

namespace recordmill::python {
namespace {

using Rows = nb::ndarray<const int64_t, nb::ndim<1>, nb::c_contig>;

/// The rows' numbers, as the bytes of int64 values.
nb::bytes RowsOut(const std::vector<int64_t>& rows) {
  return nb::bytes(rows.data(), rows.size() * sizeof(int64_t));
}

nb::bytes RowsWhere(const Dataset& self, const std::vector<std::string>& columns,
                    const nb::callable& keep) {
  const std::vector<int64_t> rows = Blocking([&] {
    return self.RowsWhere(columns, [&](const std::shared_ptr<arrow::RecordBatch>& batch) {
      const nb::gil_scoped_acquire gil;
      return std::dynamic_pointer_cast<arrow::BooleanArray>(ArrayIn(keep(Batch{batch})));
    });
  });
  return RowsOut(rows);
}

nb::list Statistics(const Dataset& self, const std::optional<std::vector<std::string>>& columns,
                    const std::vector<double>& quantiles) {
  const std::vector<ColumnStatistics> found = Blocking([&] {
    return ComputeStatistics(self, columns ? *columns : ColumnsOfNumbers(self), quantiles);
  });
  nb::list out;
  for (const ColumnStatistics& column : found) {
    nb::list entries;
    for (const NumberStatistics& entry : column.entries) {
      entries.append(nb::make_tuple(entry.not_finite, entry.mean, entry.standard_deviation,
                                    entry.min, entry.max, entry.quantiles));
    }
    out.append(nb::make_tuple(column.name, column.by_last_axis, column.count, entries));
  }
  return out;
}

/// `method` and `long_documents` are places in their enums.
Dataset Pack(const Dataset& self, int64_t length, const std::vector<std::string>& columns,
             int method, const std::map<std::string, double>& pad,
             const std::map<std::string, double>& separator, int64_t overlap, int long_documents) {
  const PackOptions options{columns, static_cast<PackMethod>(method),           pad, separator,
                            overlap, static_cast<LongDocuments>(long_documents)};
  return Blocking([&] { return self.Pack(length, options); });
}

nb::list Chunks(const Dataset& self) {
  nb::list out;
  for (const ChunkLocation& at : Blocking([&] { return self.chunks(); })) {
    out.append(nb::make_tuple(PathOut(at.file), at.offset, at.size, at.records, at.samples));
  }
  return out;
}

nb::tuple LocationOut(const RowLocation& at) {
  return nb::make_tuple(PathOut(at.file), at.offset, at.size, at.chunk, at.record, at.samples);
}

}  // namespace

nb::tuple DescriptionOut(const Description& about) {
  nb::list files;
  for (const ShardSummary& shard : about.shards) files.append(PathOut(shard.path));
  return nb::make_tuple(about.format, about.payload, files, about.metadata);
}

void BindDataset(nb::module_& module) {
  nb::class_<Dataset>(module, "Dataset")
      .def("size", &Dataset::size)
      .def("schema", [](const Dataset& self) { return Schema{self.schema()}; })
      .def("metadata",
           [](const Dataset& self) {
             return DescriptionOut(Blocking([&] { return self.Describe(); }));
           })
      .def("chunks", Chunks)
      .def("fingerprint",
           [](const Dataset& self) { return Blocking([&] { return self.Fingerprint(); }); })
      .def("locate",
           [](const Dataset& self, int64_t row) {
             return LocationOut(Blocking([&] { return self.Locate(row); }));
           })
      .def("skipped", [](const Dataset& self) { return DamageOut(self.skipped()); })
      .def("get", [](const Dataset& self,
                     int64_t row) { return Batch{Blocking([&] { return self.Get(row); })}; })
      .def("take",
           [](const Dataset& self, const Rows& rows) {
             return Batch{Blocking([&] { return self.Take({rows.data(), rows.size()}); })};
           })
      .def("select",
           [](const Dataset& self, const std::vector<std::string>& columns) {
             return Blocking([&] { return self.Select(columns); });
           })
      .def("with_row_numbers", &Dataset::WithRowNumbers)
      .def("with_columns_of",
           [](const Dataset& self, const Dataset& other) {
             return Blocking([&] { return self.WithColumnsOf(other); });
           })
      .def("slice", [](const Dataset& self, int64_t begin,
                       int64_t end) { return Blocking([&] { return self.Slice(begin, end); }); })
      .def("subset",
           [](const Dataset& self, const Rows& rows) {
             return Blocking([&] { return self.Subset({rows.data(), rows.data() + rows.size()}); });
           })
      .def("pack", Pack)
      .def("rows_where", RowsWhere)
      .def("statistics", Statistics, "columns"_a.none(), "quantiles"_a)
      .def("find", [](const Dataset& self,
                      const Key& key) { return Blocking([&] { return self.Find(key); }); })
      .def("find",
           [](const Dataset& self, const nb::bytes& key) {
             const std::string bytes(key.c_str(), key.size());
             return Blocking([&] { return self.Find(bytes); });
           })
      .def("matches",
           [](const Dataset& self, const Dataset& other, const std::string& on,
              const std::string& right_on, bool drop) {
             const MissingKey missing = drop ? MissingKey::kDrop : MissingKey::kRaise;
             return RowsOut(Blocking([&] { return self.Matches(other, {on, right_on, missing}); }));
           })
      .def("join_matched",
           [](const Dataset& self, const Dataset& other, const std::string& on,
              const std::string& right_on, const Rows& matches) {
             return Blocking([&] {
               return self.JoinMatched(other, {on, right_on},
                                       {matches.data(), matches.data() + matches.size()});
             });
           })
      .def(
          "unnest",
          [](const Dataset& self, const std::vector<std::string>& prefixes,
             const Dataset::Offsets& offsets, bool numbers, const std::vector<std::string>& goals,
             std::optional<int64_t> goal_within) {
            return Blocking(
                [&] { return self.Unnest(prefixes, offsets, {numbers, goals, goal_within}); });
          },
          "prefixes"_a, "offsets"_a, "numbers"_a, "goals"_a, "goal_within"_a.none())
      .def("random_split", [](const Dataset& self, const std::vector<double>& fractions,
                              uint64_t seed, const std::string& by) {
        return Blocking([&] { return self.RandomSplit(fractions, seed, by); });
      });

  module.def("open", [](const std::vector<nb::bytes>& sources, const OpenOptions& options) {
    const std::vector<std::string> paths = PathsIn(sources);
    return Blocking([&] { return Open(paths, options); });
  });
  module.def("detect", [](const nb::bytes& source, const StorageOptions& storage) {
    const std::string path = PathIn(source);
    return Blocking([&] { return Detect(path, storage); });
  });
}

}  // namespace recordmill::python
