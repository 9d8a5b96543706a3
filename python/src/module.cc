#include <arrow/filesystem/filesystem.h>

#include "bindings.h"
#include "foreign_getenv.h"
#include "recordmill/cli.h"
#include "recordmill/hooks.h"
#include "url_calls.h"

namespace recordmill::python {
namespace {

void Raise(const Error& error) {
  const KeepOpen open;
  FlushWarnings();
  const Location& where = error.where();
  const nb::object raised =
      nb::module_::import_("recordmill._errors")
          .attr("make_error")(error.what(), std::string(KindName(error.kind())),
                              where.file.empty() ? nb::none() : PathOut(where.file),
                              where.byte_offset, where.record);
  PyErr_SetObject(raised.type().ptr(), raised.ptr());
}

void Translate(const std::exception_ptr& thrown, void* /*payload*/) {
  // No C++ exception, so Python is ending this thread, from a finaliser that happened to run here.
  if (!thrown) Park();
  try {
    std::rethrow_exception(thrown);
  } catch (const Interrupted&) {
    return;
  } catch (const Error& error) {
    Raise(error);
  } catch (const std::bad_alloc&) {
    Raise(Error(Error::Kind::kLimit, {}, "out of memory"));
  }
}

/// Sets the certificates that S3 connections trust when no environment variable names others.
void SetDefaultCertificates(const nb::bytes& file, const nb::bytes& folder) {
  const arrow::Status status =
      arrow::fs::Initialize({.tls_ca_file_path = file.c_str(), .tls_ca_dir_path = folder.c_str()});
  if (!status.ok()) throw Error(Error::Kind::kIo, {}, status.message());
}

}  // namespace

std::string PathIn(const nb::bytes& path) {
  std::string text(path.c_str(), path.size());
  // These modules are too slow to import for everyone. A URL may also follow a flag's name.
  if (text.find("://") != std::string::npos) {
    const KeepOpen open;
    const auto has_scheme = [&](const std::string& scheme) {
      return text.starts_with(scheme) || text.find('=' + scheme) != std::string::npos;
    };
    const bool bucket = has_scheme("s3://") || has_scheme("gs://");
    nb::module_::import_(bucket ? "recordmill._stores" : "recordmill._urls");
  }
  return text;
}

std::vector<std::string> PathsIn(const std::vector<nb::bytes>& paths) {
  std::vector<std::string> converted;
  for (const nb::bytes& path : paths) converted.push_back(PathIn(path));
  return converted;
}

nb::object PathOut(const std::string& path) {
  return nb::steal(PyUnicode_DecodeFSDefaultAndSize(path.data(), std::ssize(path)));
}

nb::list DamageOut(const std::vector<Damage>& ranges) {
  nb::list out;
  for (const Damage& range : ranges) {
    out.append(nb::make_tuple(PathOut(range.where.file), range.where.byte_offset, range.size,
                              range.where.record, range.records_lost,
                              std::string(KindName(range.kind)), Printable(range.cause)));
  }
  return out;
}

}  // namespace recordmill::python

NB_MODULE(_core, module) {
  using namespace recordmill;
  using namespace recordmill::python;
  nb::set_leak_warnings(false);
  nb::register_exception_translator(Translate);
  JoinInterpreter([] {
    StopAllPasses();
    StopUrlCalls();
  });
  RedirectForeignGetenv();
  module.def("flush_warnings", FlushWarnings);
  module.def("printable",
             [](const nb::bytes& text) { return Printable({text.c_str(), text.size()}); });
  module.def("set_default_certificates", SetDefaultCertificates);

  BindBatch(module);
  BindOptions(module);
  BindDataset(module);
  BindLoader(module);
  BindStream(module);
  BindWriter(module);
  BindParts(module);
  BindFlame(module);
  BindUrlCalls(module);

  module.def("main", [](const std::vector<nb::bytes>& arguments) {
    SetWarningHandler(
        [](const std::string& message) { std::fprintf(stderr, "warning: %s\n", message.c_str()); });
    const std::vector<std::string> converted = PathsIn(arguments);
    // Python runs the job on Ray, so the command only records that --ray was given.
    bool on_ray = false;
    const int status = Blocking([&] {
      return Main(converted, [&] {
        on_ray = true;
        return 0;
      });
    });
    SetWarningHandler(QueueWarning);
    return on_ray ? std::nullopt : std::optional(status);
  });
}
