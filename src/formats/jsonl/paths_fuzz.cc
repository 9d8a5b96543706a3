#include "fuzz/harness.h"
#include "recordmill/error.h"

namespace recordmill::fuzz {
namespace {

// Paths take their own way through the decoder. The keys are those of the seeds.
const Entry kPaths("jsonl-paths", [](std::string_view input) {
  WriteFile(Flag("file"), input);
  for (const char* path : {"m/r", "m/t/k", "o/a", "a/b"}) {
    OpenOptions options = Options();
    options.columns = {{path}};
    try {
      ReadDataset(Flag("file"), options);
    } catch (const Error& error) {
      if (error.kind() != Error::Kind::kInvalidArgument) throw;  // No record has that path.
    }
  }
});

}  // namespace
}  // namespace recordmill::fuzz
