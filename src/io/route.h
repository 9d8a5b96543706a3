#pragma once

#include <string>

namespace recordmill {

/// How the environment says to reach a server. An empty field means the system's default.
struct Route {
  std::string proxy{};      ///< A URL, which may hold a password.
  std::string ca_file{};    ///< A file of trusted certificates.
  std::string ca_folder{};  ///< A folder of trusted certificates, named as OpenSSL expects.
};

/// Reads the proxy and certificate variables that apply to an http:// or https:// URL.
Route RouteTo(const std::string& url);

}  // namespace recordmill
