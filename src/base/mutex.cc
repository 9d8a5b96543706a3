#include "base/mutex.h"

#include <pthread.h>

namespace recordmill {
namespace {

// Threads that hold a BriefMutex share this lock, and fork() takes it exclusively. It prefers the
// writer, or a steady stream of readers could keep fork() waiting for ever.
constexpr pthread_rwlock_t kOpenGate = PTHREAD_RWLOCK_WRITER_NONRECURSIVE_INITIALIZER_NP;
pthread_rwlock_t fork_gate = kOpenGate;

// A thread passes the gate only for its outermost mutex. At an inner one it would wait for a
// pending fork(), which in turn waits for this thread.
thread_local int mutexes_held = 0;

void BeforeFork() { pthread_rwlock_wrlock(&fork_gate); }
void AfterForkInParent() { pthread_rwlock_unlock(&fork_gate); }
// Unlocking would not do here: the gate still counts waiting threads, which the child lacks.
void AfterForkInChild() { fork_gate = kOpenGate; }

// Handlers run before fork() in reverse order of registration. Registering at load time puts this
// one last, after those that wait for threads which may still need a BriefMutex.
[[maybe_unused]] const int registered =
    pthread_atfork(BeforeFork, AfterForkInParent, AfterForkInChild);

}  // namespace

void BriefMutex::Lock() {
  if (mutexes_held == 0) pthread_rwlock_rdlock(&fork_gate);
  ++mutexes_held;
  mutex_.lock();
}

void BriefMutex::Unlock() {
  mutex_.unlock();
  --mutexes_held;
  if (mutexes_held == 0) pthread_rwlock_unlock(&fork_gate);
}

}  // namespace recordmill
