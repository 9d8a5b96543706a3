// The UrlClient that leads to fsspec.
//
// The library's threads never take the GIL. So each call is put into a queue, and an eventfd wakes
// one of the threads of recordmill/_urls/workers.py, which answers it. Those threads wait in
// Python, with no C++ frame on their stacks, so Python may end them at exit.

#include "url_calls.h"

#include <nanobind/stl/shared_ptr.h>
#include <nanobind/stl/tuple.h>
#include <pthread.h>
#include <sys/eventfd.h>
#include <unistd.h>

#include <algorithm>
#include <condition_variable>
#include <deque>
#include <mutex>
#include <utility>

#include "bindings.h"

namespace recordmill::python {
namespace {

using Parts = std::span<const std::span<const uint8_t>>;
constexpr std::chrono::milliseconds kInterruptPeriod{50};

class PythonUrlClient;

/// One call of the client. Both the caller and the thread that answers it own it.
struct UrlCall {
  // These are set before the call is queued, and do not change afterwards.
  std::shared_ptr<PythonUrlClient> client;
  std::string operation;
  std::string url;
  int64_t timeout_seconds = 0;
  UrlEntry file;
  uint64_t offset = 0;
  uint64_t size = 0;

  std::mutex mutex;  // Guards the rest.
  std::condition_variable answered;
  bool done = false;
  // The caller's memory. Both are emptied when the caller stops waiting.
  std::span<uint8_t> out;
  Parts parts;
  bool abandoned = false;
  std::vector<UrlEntry> entries;
  std::optional<RequestFailure> failure;
};

struct Queue {
  std::mutex mutex;  // Guards all of it.
  std::deque<std::shared_ptr<UrlCall>> calls;
  /// References that C++ has let go of on some thread. Python drops them, with the GIL.
  std::vector<PyObject*> unused_clients;
  int wake_up = -1;  // An eventfd that counts the things to do. It is -1 while nobody answers.
};

/// Never destroyed, since threads outlive static destructors.
Queue& TheQueue() {
  static auto* const queue = new Queue;
  return *queue;
}

void BeforeFork() { TheQueue().mutex.lock(); }
void InParent() { TheQueue().mutex.unlock(); }
void InChild() {
  Queue& queue = TheQueue();
  // The queued calls are the parent's. They are leaked, since freeing a client takes the mutex.
  if (!queue.calls.empty()) new std::deque(std::exchange(queue.calls, {}));
  if (queue.wake_up >= 0) close(std::exchange(queue.wake_up, -1));
  queue.mutex.unlock();
}

class PythonUrlClient final : public UrlClient,
                              public std::enable_shared_from_this<PythonUrlClient> {
 public:
  explicit PythonUrlClient(nb::object client) : client_(client.release().ptr()) {}
  PythonUrlClient(const PythonUrlClient&) = delete;
  PythonUrlClient& operator=(const PythonUrlClient&) = delete;
  ~PythonUrlClient() override {
    Queue& queue = TheQueue();
    const std::lock_guard lock(queue.mutex);
    queue.unused_clients.push_back(client_);
    if (queue.wake_up >= 0) eventfd_write(queue.wake_up, 1);
  }

  nb::object client() const { return nb::borrow(client_); }

  std::optional<UrlEntry> Stat(const UrlRequest& request) override {
    std::vector<UrlEntry> found = Run(NewCall("stat", request), request);
    return found.empty() ? std::nullopt : std::optional(std::move(found[0]));
  }

  std::vector<UrlEntry> List(const UrlRequest& request) override {
    return Run(NewCall("list", request), request);
  }

  void Read(const UrlRequest& request, const UrlEntry& file, uint64_t offset,
            std::span<uint8_t> out) override {
    const auto call = NewCall("read", request);
    call->file = file;
    call->offset = offset;
    call->size = out.size();
    call->out = out;
    Run(call, request);
  }

  /// The answer has one entry if the file is current, and none if it is not.
  bool IsCurrent(const UrlRequest& request, const UrlEntry& file) override {
    const auto call = NewCall("confirm", request);
    call->file = file;
    return !Run(call, request).empty();
  }

  void Write(const UrlRequest& request, Parts parts) override {
    const auto call = NewCall("write", request);
    for (const auto part : parts) call->size += part.size();
    call->parts = parts;
    Run(call, request);
  }

  void Remove(const UrlRequest& request) override { Run(NewCall("remove", request), request); }

 private:
  std::shared_ptr<UrlCall> NewCall(const char* operation, const UrlRequest& request) {
    auto call = std::make_shared<UrlCall>();
    call->client = shared_from_this();
    call->operation = operation;
    call->url = request.url;
    call->timeout_seconds = request.timeout.count();
    return call;
  }

  static void Submit(const std::shared_ptr<UrlCall>& call) {
    Queue& queue = TheQueue();
    const std::lock_guard lock(queue.mutex);
    if (queue.wake_up < 0) throw RequestFailure{.cause = "fsspec cannot run while Python exits"};
    queue.calls.push_back(call);
    eventfd_write(queue.wake_up, 1);
  }

  static bool AwaitAnswer(UrlCall& call) {
    std::unique_lock lock(call.mutex);
    return call.answered.wait_for(lock, kInterruptPeriod, [&] { return call.done; });
  }

  static std::vector<UrlEntry> Run(const std::shared_ptr<UrlCall>& call,
                                   const UrlRequest& request) {
    Submit(call);
    try {
      while (!AwaitAnswer(*call)) request.check_interrupt();
    } catch (...) {
      const std::lock_guard lock(call->mutex);
      call->abandoned = true;
      call->out = {};
      call->parts = {};
      throw;
    }
    if (call->failure) throw RequestFailure(*call->failure);
    return std::move(call->entries);
  }

  PyObject* client_;  // A strong reference.
};

/// Copies bytes that were read to their place, `at` bytes into the requested range.
void Deliver(UrlCall& call, size_t at, const nb::bytes& bytes) {
  const std::lock_guard lock(call.mutex);
  if (call.abandoned || call.done) return;
  if (at + bytes.size() > call.out.size()) throw nb::index_error("past the requested range");
  std::copy_n(bytes.c_str(), bytes.size(), call.out.data() + at);
}

/// Returns up to `most` of the bytes to be written, from `at` on. Empty if the call was abandoned.
nb::bytes Content(UrlCall& call, size_t at, size_t most) {
  const std::lock_guard lock(call.mutex);
  for (const auto part : call.parts) {
    if (at < part.size()) return nb::bytes(part.data() + at, std::min(most, part.size() - at));
    at -= part.size();
  }
  return nb::bytes("", 0);
}

using EntryTuple =
    std::tuple<nb::bytes, bool, std::optional<uint64_t>, std::string, int64_t, bool, bool>;

void Answer(UrlCall& call, const std::vector<EntryTuple>& entries) {
  const std::lock_guard lock(call.mutex);
  for (const auto& [name, is_folder, size, version, modified, checked, ranges] : entries) {
    call.entries.push_back(
        {{name.c_str(), name.size()}, is_folder, size, version, modified, checked, ranges});
  }
  call.done = true;
  call.answered.notify_one();
}

void Refuse(UrlCall& call, const std::string& kind_name, const std::string& cause, bool transient,
            int64_t retry_after_ms) {
  RequestFailure failure{Error::Kind::kIo, cause, transient,
                         std::chrono::milliseconds(retry_after_ms)};
  using enum Error::Kind;
  for (const Error::Kind kind : {kNotFound, kChanged, kUnsupported, kInvalidArgument}) {
    if (KindName(kind) == kind_name) failure.kind = kind;
  }
  const std::lock_guard lock(call.mutex);
  call.failure = std::move(failure);
  call.done = true;
  call.answered.notify_one();
}

int StartAnswering() {
  Queue& queue = TheQueue();
  const std::lock_guard lock(queue.mutex);
  queue.wake_up = eventfd(queue.unused_clients.size(), EFD_CLOEXEC | EFD_SEMAPHORE);
  if (queue.wake_up >= 0) return queue.wake_up;
  throw Error(Error::Kind::kIo, {}, "cannot start fsspec's threads: too many files are open");
}

/// Returns the next call, or else a client to drop, or else None.
nb::object TakeWork() {
  std::shared_ptr<UrlCall> call;
  PyObject* unused = nullptr;
  {
    Queue& queue = TheQueue();
    const std::lock_guard lock(queue.mutex);
    if (!queue.calls.empty()) {
      call = std::move(queue.calls.front());
      queue.calls.pop_front();
    } else if (!queue.unused_clients.empty()) {
      unused = queue.unused_clients.back();
      queue.unused_clients.pop_back();
    }
  }
  if (call) return nb::cast(call);
  return unused != nullptr ? nb::steal(unused) : nb::none();
}

}  // namespace

std::shared_ptr<UrlClient> UrlClientIn(nb::object client) {
  return client.is_none() ? nullptr : std::make_shared<PythonUrlClient>(std::move(client));
}

void StopUrlCalls() {
  Queue& queue = TheQueue();
  const std::lock_guard lock(queue.mutex);
  queue.wake_up = -1;
}

void BindUrlCalls(nb::module_& module) {
  pthread_atfork(BeforeFork, InParent, InChild);
  // None stands for the workers' default client.
  SetDefaultUrlClient(std::make_shared<PythonUrlClient>(nb::none()));

  nb::class_<UrlCall>(module, "UrlCall")
      .def_prop_ro("client", [](const UrlCall& call) { return call.client->client(); })
      .def_ro("operation", &UrlCall::operation)
      .def_prop_ro("url", [](const UrlCall& call) { return PathOut(call.url); })
      .def_ro("timeout", &UrlCall::timeout_seconds)
      .def_prop_ro("file_size", [](const UrlCall& call) { return call.file.size; })
      .def_prop_ro("version", [](const UrlCall& call) { return call.file.version; })
      .def_ro("offset", &UrlCall::offset)
      .def_ro("size", &UrlCall::size)
      .def_prop_ro("abandoned",
                   [](UrlCall& call) {
                     const std::lock_guard lock(call.mutex);
                     return call.abandoned;
                   })
      .def("deliver", Deliver)
      .def("content", Content)
      .def("answer", Answer)
      .def("refuse", Refuse);
  module.def("start_answering_url_calls", StartAnswering);
  module.def("take_url_work", TakeWork);
  module.def("keep_for_ever", [](nb::handle object) { object.inc_ref(); });
}

}  // namespace recordmill::python
