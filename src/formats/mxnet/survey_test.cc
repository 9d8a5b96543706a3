#include "formats/mxnet/survey.h"

#include <gtest/gtest.h>

namespace recordmill::mxnet {
namespace {

TEST(MxNetFindings, AnUnknownPayloadIsRefused) {
  const std::string counts(9, '\0');
  EXPECT_EQ(Findings::Decode("\3" + counts).payload, PayloadKind::kSageMaker);
  EXPECT_THROW(Findings::Decode("\4" + counts), BadData);
}

}  // namespace
}  // namespace recordmill::mxnet
