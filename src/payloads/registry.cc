#include "payloads/registry.h"

#include <algorithm>

#include "payloads/example/payload.h"
#include "payloads/json/payload.h"
#include "payloads/raw/payload.h"
#include "payloads/tensor/payload.h"

namespace recordmill {

std::unique_ptr<PayloadFormat> MakeGeneralPayload(const OpenOptions& options) {
  if (WantsRawRecords(options)) return MakeRawPayload();
  if (options.payload == "json") return json::MakePayload(/*are_lines=*/false);
  if (options.payload == "tensors") return tensor::MakePayload();
  return MakeExamplePayload();
}

std::unique_ptr<PayloadFormat> ChoosePayload(const RecordFormat& format,
                                             const OpenOptions& options) {
  const bool served =
      options.payload.empty() || std::ranges::count(format.traits().payloads, options.payload) > 0;
  return served ? format.MakePayload(options) : MakeRawPayload();
}

}  // namespace recordmill
