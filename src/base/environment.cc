#include "base/environment.h"

#include <unistd.h>

#include <map>
#include <memory>
#include <string_view>
#include <vector>

#include "base/threads.h"
#include "recordmill/hooks.h"

namespace recordmill {
namespace {

/// The environment at one moment. Immutable.
class Snapshot {
 public:
  struct Value {
    std::string copy;
    const char* original = nullptr;  // glibc never frees the strings that setenv() makes.
  };

  Snapshot() {
    for (char** entry = environ; entry != nullptr && *entry != nullptr; ++entry) {
      entries_.push_back(*entry);
      const std::string_view text = *entry;
      const size_t equals = text.find('=');
      if (equals == text.npos) continue;
      const char* const value = *entry + equals + 1;
      values_.emplace(text.substr(0, equals), Value{value, value});
    }
    entries_.push_back(nullptr);
  }

  /// Setting a variable gives it a new string, so comparing the pointers is enough.
  bool IsCurrent() const {
    if (environ == nullptr) return entries_.size() == 1;
    for (size_t i = 0; i < entries_.size(); ++i) {
      if (environ[i] != entries_[i]) return false;
    }
    return true;
  }

  Value Find(std::string_view name) const {
    const auto found = values_.find(name);
    return found == values_.end() ? Value() : found->second;
  }

 private:
  std::vector<const char*> entries_;  // Ends with null, like `environ`. Never dereferenced.
  std::map<std::string, Value, std::less<>> values_;
};

struct Shared {
  BriefMutex mutex;
  std::shared_ptr<const Snapshot> latest GUARDED_BY(mutex) = std::make_shared<Snapshot>();
  std::atomic<const Snapshot*> latest_address = latest.get();
  std::atomic<bool> host_copies = false;  // Whether CopyEnvironment() has ever been called.
};

/// Lasts until this thread's next call. It takes the lock only after a change.
const Snapshot& Latest() {
  Shared& shared = Immortal<Shared>();
  thread_local std::shared_ptr<const Snapshot> held;
  if (held.get() != shared.latest_address.load(std::memory_order_acquire)) {
    const MutexLock lock(shared.mutex);
    held = shared.latest;
  }
  return *held;
}

void Update() {
  if (Latest().IsCurrent()) return;
  auto fresh = std::make_shared<const Snapshot>();
  Shared& shared = Immortal<Shared>();
  const MutexLock lock(shared.mutex);
  shared.latest.swap(fresh);
  shared.latest_address = shared.latest.get();
}

}  // namespace

void CopyEnvironment() {
  Immortal<Shared>().host_copies = true;
  Update();
}

const char* CopiedVariable(const char* name) { return Latest().Find(name).original; }

void RefreshEnvironment() {
  if (!OnWorkerThread() && !Immortal<Shared>().host_copies) Update();
}

std::string EnvironmentVariable(const char* name) {
  RefreshEnvironment();
  return Latest().Find(name).copy;
}

}  // namespace recordmill
