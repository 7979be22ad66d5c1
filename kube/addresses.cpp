#include "kube/addresses.h"

#include <algorithm>
#include <boost/asio/ip/tcp.hpp>

namespace fedquota::kube {
namespace {

using FoundAddresses = Renewed<std::vector<std::string>>::Fetched;

constexpr std::chrono::seconds kLookUpInterval{30};

Result<FoundAddresses> LookUp(const std::string& host) {
  using boost::asio::ip::tcp;
  boost::asio::io_context io;
  boost::system::error_code error;
  // Old addresses serve until a lookup has given new ones.
  FoundAddresses found{{}, kLookUpInterval, std::chrono::years(1)};
  for (const auto& entry : tcp::resolver(io).resolve(host, "", tcp::resolver::address_configured, error))
    found.value.push_back(entry.endpoint().address().to_string());
  if (error) return Failure("cannot look up " + host + ": " + error.message());
  return found;
}

}  // namespace

bool IsAddress(const std::string& host) {
  boost::system::error_code error;
  boost::asio::ip::make_address(host, error);
  return !error;
}

Addresses::Addresses(const std::string& host)
    : host_(host),
      numeric_(IsAddress(host)),
      found_([host](const std::stop_token& /*stop*/) { return LookUp(host); },
             "the lookup of " + host + " has not ended in time") {}

Result<std::vector<std::string>> Addresses::Get(Duration patience, const std::stop_token& stop) {
  if (numeric_) return std::vector{host_};
  return found_.Get(patience, stop).map([&](std::vector<std::string> addresses) {
    const std::lock_guard lock(mutex_);
    const auto last = std::ranges::find(addresses, last_tried_);
    if (last != addresses.end()) std::rotate(addresses.begin(), worked_ ? last : std::next(last), addresses.end());
    return addresses;
  });
}

void Addresses::Worked(const std::string& address) {
  const std::lock_guard lock(mutex_);
  last_tried_ = address;
  worked_ = std::chrono::steady_clock::now();
}

void Addresses::Failed(const std::string& address, Instant began) {
  const std::lock_guard lock(mutex_);
  if (address == last_tried_ && worked_ > began) return;
  found_.Outdate();
  last_tried_ = address;
  worked_.reset();
}

}  // namespace fedquota::kube
