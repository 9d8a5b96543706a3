#pragma once

// The whole public API.

#include "recordmill/cache.h"
#include "recordmill/column.h"
#include "recordmill/dataset.h"
#include "recordmill/decode.h"
#include "recordmill/error.h"
#include "recordmill/flame.h"
#include "recordmill/hooks.h"
#include "recordmill/images.h"
#include "recordmill/inner_field.h"
#include "recordmill/loader.h"
#include "recordmill/options.h"
#include "recordmill/paddle.h"
#include "recordmill/parts.h"
#include "recordmill/report.h"
#include "recordmill/statistics.h"
#include "recordmill/stream.h"
#include "recordmill/url_client.h"
#include "recordmill/verify.h"
#include "recordmill/writer.h"
