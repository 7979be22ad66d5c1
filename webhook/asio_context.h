#pragma once

#include <utility>  // Boost 1.74 uses std::exchange without it

// clang-format off
#include <boost/asio/ssl/context.hpp>
// clang-format on

#include "webhook/tls.h"

namespace fedquota::webhook {

// Asio's context takes ownership, so it gets a reference of its own.
inline boost::asio::ssl::context AsioContext(const Tls::Context& context) {
  SSL_CTX_up_ref(context.get());
  return boost::asio::ssl::context(context.get());
}

}  // namespace fedquota::webhook
