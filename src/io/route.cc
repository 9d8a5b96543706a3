#include "io/route.h"

#include <algorithm>
#include <initializer_list>
#include <sstream>

#include "base/environment.h"
#include "base/text.h"

namespace recordmill {
namespace {

/// The value of the first of these variables that is set.
std::string FirstSet(std::initializer_list<const char*> names) {
  for (const char* name : names) {
    std::string value = EnvironmentVariable(name);
    if (!value.empty()) return value;
  }
  return "";
}

/// An entry of `no_proxy` is "*", or a host with or without a port. It covers subdomains too.
bool BypassesProxy(const std::string& url) {
  const size_t begin = url.find("://") + 3;
  const std::string address = "." + Lowercase(url.substr(begin, url.find('/', begin) - begin));
  const bool has_port = address.find(':') != std::string::npos && !address.ends_with(']');
  const std::string host = has_port ? address.substr(0, address.rfind(':')) : address;

  std::string list = Lowercase(FirstSet({"no_proxy", "NO_PROXY"}));
  std::ranges::replace(list, ',', ' ');
  std::istringstream entries(list);
  for (std::string entry; entries >> entry;) {
    if (entry == "*") return true;
    entry.replace(0, entry.find_first_not_of("*."), ".");
    if (host.ends_with(entry) || address.ends_with(entry)) return true;
  }
  return false;
}

}  // namespace

Route RouteTo(const std::string& url) {
  Route route;
  route.ca_file =
      FirstSet({"AWS_CA_BUNDLE", "SSL_CERT_FILE", "REQUESTS_CA_BUNDLE", "CURL_CA_BUNDLE"});
  route.ca_folder = EnvironmentVariable("SSL_CERT_DIR");
  route.proxy = url.starts_with("https://") ? FirstSet({"https_proxy", "HTTPS_PROXY"})
                                            : FirstSet({"http_proxy", "HTTP_PROXY"});
  if (route.proxy.empty()) route.proxy = FirstSet({"all_proxy", "ALL_PROXY"});
  if (route.proxy.empty() || BypassesProxy(url)) {
    route.proxy.clear();
  } else if (route.proxy.find("://") == std::string::npos) {
    route.proxy.insert(0, "http://");
  }
  return route;
}

}  // namespace recordmill
