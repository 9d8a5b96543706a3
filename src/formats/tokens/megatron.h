#pragma once

#include <memory>
#include <string_view>

#include "columns/types.h"
#include "formats/tokens/document_index.h"

namespace recordmill::tokens {

/// Whether a file that starts with `head` is a Megatron `.idx`, of the present kind or the older
/// one.
bool IsMegatronIndex(std::string_view head);

struct MegatronIndex {
  TypePtr type;
  /// A document that was split into sentences comes whole.
  std::unique_ptr<DocumentIndex> documents;
};

/// Reads the header alone. Throws BadData.
MegatronIndex OpenMegatronIndex(std::shared_ptr<const File> file);

}  // namespace recordmill::tokens
