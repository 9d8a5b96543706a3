#include "interpreter.h"

#include <cxxabi.h>
#include <nanobind/stl/optional.h>
#include <nanobind/stl/string.h>
#include <pthread.h>
#include <unistd.h>

#include <atomic>
#include <chrono>
#include <csignal>
#include <deque>
#include <memory>
#include <thread>
#include <utility>

#include "recordmill/hooks.h"

namespace recordmill::python {
namespace {

/// Longer than a request to an object store may take by default.
constexpr std::chrono::seconds kLongestClosing{30};

struct QueuedWarning {
  std::string message;
  QueuedWarning* earlier;
};

struct State {
  std::atomic<pthread_t> main_thread;   // The only one that runs signal handlers.
  std::atomic<pthread_t> closed_by{};   // Zero while the extension is open.
  std::atomic<int> threads_inside = 0;  // Those with a KeepOpen. Changed only with the GIL held.
  bool exit_handlers_ran = false;
  std::function<void()> stop_threads;

  // Any thread adds to this list. It needs no lock, so fork() cannot leave it locked.
  std::atomic<QueuedWarning*> newest_warning = nullptr;
  std::deque<std::string> warnings;  // Taken from that list, the oldest first. Guarded by the GIL.
};

/// Never destroyed, since parked threads outlive static destructors.
State& TheState() {
  static auto* const state = new State;
  return *state;
}

thread_local int keep_open_depth = 0;

bool ClosedByAnotherThread() {
  const pthread_t closer = TheState().closed_by;
  return closer != pthread_t{} && closer != pthread_self();
}

/// The GIL is held.
void ParkIfClosed() {
  if (!ClosedByAnotherThread()) return;
  PyEval_SaveThread();
  Park();
}

/// Runs a call of Python's C API, in which a finalising Python may end this thread. The unwinding
/// then stops here, before it reaches any destructor.
template <typename Call>
auto OrPark(Call&& call) {
  try {
    return call();
  } catch (const abi::__forced_unwind&) {
    Park();
  }
}

void CheckSignals() {
  if (ClosedByAnotherThread()) throw Interrupted{};
  if (pthread_self() != TheState().main_thread) return;
  const nb::gil_scoped_acquire gil;
  if (PyErr_CheckSignals() != 0) throw Interrupted{};
}

void Close() {
  State& state = TheState();
  state.closed_by = pthread_self();
  const auto deadline = std::chrono::steady_clock::now() + kLongestClosing;
  while (state.threads_inside > 0) {
    if (std::chrono::steady_clock::now() > deadline) return;
    const nb::gil_scoped_release release;
    std::this_thread::sleep_for(std::chrono::milliseconds(1));
  }
  state.stop_threads();
}

/// Other exit handlers may still use the extension, or join a thread that does. `atexit` drops the
/// handlers' arguments once all have run, so the extension closes in an argument's destructor.
void CloseAfterExitHandlers() {
  const nb::capsule closer(&TheState(), [](void* /*state*/) noexcept {
    // A forked worker drops the handlers without running them.
    if (TheState().exit_handlers_ran) Close();
  });
  const auto note = nb::cpp_function([](nb::handle) { TheState().exit_handlers_ran = true; });
  nb::module_::import_("atexit").attr("register")(note, closer);
}

void InChild() {
  State& state = TheState();
  state.main_thread = pthread_self();
  state.threads_inside = keep_open_depth > 0 ? 1 : 0;
}

std::optional<std::string> NextWarning() {
  State& state = TheState();
  const auto older = std::ssize(state.warnings);
  for (QueuedWarning* next = state.newest_warning.exchange(nullptr); next != nullptr;) {
    const std::unique_ptr<QueuedWarning> queued(next);
    state.warnings.insert(state.warnings.begin() + older, std::move(queued->message));
    next = queued->earlier;
  }
  if (state.warnings.empty()) return std::nullopt;
  std::string message = std::move(state.warnings.front());
  state.warnings.pop_front();
  return message;
}

}  // namespace

void JoinInterpreter(std::function<void()> stop_threads) {
  State& state = TheState();
  state.stop_threads = std::move(stop_threads);
  const nb::object main_thread = nb::module_::import_("threading").attr("main_thread")();
  state.main_thread = nb::cast<pthread_t>(main_thread.attr("ident"));
  SetWarningHandler(QueueWarning);
  SetInterruptCheck(CheckSignals);
  CopyEnvironment();
  pthread_atfork(nullptr, nullptr, InChild);
  CloseAfterExitHandlers();
}

KeepOpen::KeepOpen() {
  if (keep_open_depth == 0) {
    ParkIfClosed();
    ++TheState().threads_inside;
  }
  ++keep_open_depth;
}

KeepOpen::~KeepOpen() {
  if (--keep_open_depth > 0) return;
  --TheState().threads_inside;
  ParkIfClosed();
}

bool InsideExtension() { return keep_open_depth > 0; }

ReleasedGil::ReleasedGil() {
  // Any Python thread may set a variable once the GIL is gone.
  CopyEnvironment();
  state_ = PyEval_SaveThread();
}

ReleasedGil::~ReleasedGil() {
  OrPark([&] { PyEval_RestoreThread(state_); });
}

nb::object CallThatMayBlock(nb::handle function, const nb::tuple& arguments) {
  const int depth = std::exchange(keep_open_depth, 0);
  --TheState().threads_inside;
  PyObject* const result =
      OrPark([&] { return PyObject_Call(function.ptr(), arguments.ptr(), nullptr); });
  ParkIfClosed();
  ++TheState().threads_inside;
  keep_open_depth = depth;
  if (result == nullptr) throw nb::python_error();
  return nb::steal(result);
}

void Park() {
  // Signals are for the threads that still run.
  sigset_t all;
  sigfillset(&all);
  pthread_sigmask(SIG_BLOCK, &all, nullptr);
  while (true) pause();
}

void QueueWarning(const std::string& message) {
  State& state = TheState();
  auto* const queued = new QueuedWarning{message, state.newest_warning};
  // A failed exchange sets `earlier` to the warning that another thread has added meanwhile.
  while (!state.newest_warning.compare_exchange_weak(queued->earlier, queued)) {
  }
}

void FlushWarnings() {
  if (TheState().newest_warning == nullptr && TheState().warnings.empty()) return;
  const KeepOpen open;
  while (const std::optional<std::string> message = NextWarning()) {
    nb::module_::import_("recordmill._errors").attr("warn")(*message);
  }
}

}  // namespace recordmill::python
