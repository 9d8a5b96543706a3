#pragma once

namespace recordmill::python {

/// Makes libjpeg and Arrow read the library's copy of the environment while they work for it.
///
/// libjpeg calls getenv() for each image, and Arrow's S3 and GCS clients call it for each request.
/// That crashes the process if a Python thread adds to `os.environ` at the same moment, and neither
/// library can be told not to. So their imports of getenv() are pointed at a function of ours. On
/// any thread that is not working for this extension, that function is just getenv().
void RedirectForeignGetenv();

}  // namespace recordmill::python
