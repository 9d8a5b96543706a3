#pragma once

#include <nanobind/nanobind.h>

#include <memory>

#include "recordmill/url_client.h"

namespace recordmill::python {

void BindUrlCalls(nanobind::module_& module);

/// Wraps a recordmill._urls.Client, or returns null for None. The result may be used and destroyed
/// on any thread, without the GIL. A thread that holds the GIL must not wait for its answers.
std::shared_ptr<UrlClient> UrlClientIn(nanobind::object client);

/// Makes all later calls fail. Once Python finalises, no thread is left to answer them.
void StopUrlCalls();

}  // namespace recordmill::python
