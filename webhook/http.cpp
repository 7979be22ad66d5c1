#include "webhook/http.h"

#include <boost/asio/ip/address.hpp>
#include <charconv>

#include "base/text.h"

namespace fedquota::webhook {

Result<Address> Address::Parse(const std::string& text) {
  const size_t colon = text.rfind(':');
  Address address{text.substr(0, colon), colon == std::string::npos ? "" : text.substr(colon + 1)};
  if (address.host.starts_with('[') && address.host.ends_with(']'))
    address.host = address.host.substr(1, address.host.size() - 2);
  uint16_t port = 0;
  const char* end = address.port.data() + address.port.size();
  const std::from_chars_result read = std::from_chars(address.port.data(), end, port);
  if (read.ec != std::errc() || read.ptr != end) return Failure(Quoted(text) + " is not HOST:PORT");
  return address;
}

bool Address::IsLoopback() const {
  boost::system::error_code error;
  const boost::asio::ip::address address = boost::asio::ip::make_address(host, error);
  return error ? host == "localhost" : address.is_loopback();
}

}  // namespace fedquota::webhook
