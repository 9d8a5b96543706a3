#include <pthread.h>

#include <atomic>
#include <mutex>
#include <utility>

#include "bindings.h"
#include "recordmill/cli.h"
#include "recordmill/hooks.h"

namespace recordmill::python {
namespace {

/// Unwinds C++ while a Python exception, such as KeyboardInterrupt, is set.
struct Interrupted {};

/// Warnings wait here for a thread that holds the GIL; the library's own threads never take it.
struct WarningQueue {
  std::mutex mutex;
  std::vector<std::string> messages;
  std::atomic<bool> any = false;
};

WarningQueue& Warnings() {
  static auto* const queue = new WarningQueue;
  return *queue;
}

void QueueWarning(const std::string& message) {
  const std::lock_guard lock(Warnings().mutex);
  Warnings().messages.push_back(message);
  Warnings().any = true;
}

void CheckSignals() {
  const nb::gil_scoped_acquire gil;
  if (PyErr_CheckSignals() != 0) throw Interrupted{};
}

nb::object ErrorsModule() { return nb::module_::import_("recordmill._errors"); }

void Raise(const Error& error) {
  FlushWarnings();
  const Location& where = error.where();
  const nb::object raised = ErrorsModule().attr("make_error")(
      error.what(), std::string(KindName(error.kind())),
      where.file.empty() ? nb::none() : PathOut(where.file), where.byte_offset, where.record);
  PyErr_SetObject(raised.type().ptr(), raised.ptr());
}

void Translate(const std::exception_ptr& thrown, void* /*payload*/) {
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

}  // namespace

void FlushWarnings() {
  if (!Warnings().any) return;
  std::vector<std::string> messages;
  {
    const std::lock_guard lock(Warnings().mutex);
    messages.swap(Warnings().messages);
    Warnings().any = false;
  }
  for (const std::string& message : messages) ErrorsModule().attr("warn")(message);
}

std::string PathIn(const nb::bytes& path) {
  std::string text(path.c_str(), path.size());
  // That module tells Arrow where the TLS certificates are. It is too slow to import for everyone.
  if (text.find("://") != std::string::npos) nb::module_::import_("pyarrow.fs");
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
  SetWarningHandler(QueueWarning);
  SetInterruptCheck(CheckSignals);
  const auto unlock = [] { Warnings().mutex.unlock(); };
  pthread_atfork([] { Warnings().mutex.lock(); }, unlock, unlock);

  BindBatch(module);
  BindOptions(module);
  BindDataset(module);
  BindLoader(module);
  BindStream(module);
  BindWriter(module);
  BindParts(module);
  BindFlame(module);

  module.def("main", [](const std::vector<nb::bytes>& arguments) {
    SetWarningHandler(
        [](const std::string& message) { std::fprintf(stderr, "warning: %s\n", message.c_str()); });
    const std::vector<std::string> converted = PathsIn(arguments);
    // Ray is Python's business, so that command only notes the wish.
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
