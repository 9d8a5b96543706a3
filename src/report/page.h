#pragma once

#include <string_view>

namespace recordmill::report {

/// The text of the page before and after its data. cmake/ReportPage.cmake makes both from page/.
extern const std::string_view kPageBeforeData;
extern const std::string_view kPageAfterData;

}  // namespace recordmill::report
