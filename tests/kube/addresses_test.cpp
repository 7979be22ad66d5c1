// Names that are slow to look up. This file answers for those under .lookup.test, and no query leaves the process.

#include "kube/addresses.h"

#include <dlfcn.h>
#include <gmock/gmock.h>
#include <netdb.h>

#include <atomic>

#include "kube/client.h"
#include "tests/support/waiting.h"
#include "webhook/server.h"

namespace {

std::atomic<bool> slow_name_hangs = false;
std::atomic<int> hanging_lookups = 0;

}  // namespace

// NOLINTNEXTLINE(readability-identifier-naming, readability-inconsistent-declaration-parameter-name)
extern "C" int getaddrinfo(const char* host, const char* service, const addrinfo* hints, addrinfo** found) {
  static const auto original = reinterpret_cast<decltype(&getaddrinfo)>(dlsym(RTLD_NEXT, "getaddrinfo"));
  const std::string_view name = host != nullptr ? host : "";
  if (!name.ends_with(".lookup.test")) return original(host, service, hints, found);
  if (name.starts_with("slow.")) {
    ++hanging_lookups;
    while (slow_name_hangs) std::this_thread::sleep_for(std::chrono::milliseconds(5));
  }
  if (name.starts_with("unknown.")) return EAI_NONAME;
  const int error = original(name.starts_with("two.") ? "127.0.0.2" : "127.0.0.1", service, hints, found);
  return error == 0 && name.starts_with("two.") ? original("127.0.0.1", service, hints, &(*found)->ai_next) : error;
}

namespace fedquota::test {
namespace {

class Names : public testing::Test {
 protected:
  ~Names() override { slow_name_hangs = false; }

  kube::Client To(const std::string& name) const {
    kube::Config config;
    config.server = "http://" + name + ".lookup.test:" + std::to_string(server_->port());
    return kube::Client::Connect(config).value();
  }
  static std::string Get(const kube::Client& client) {
    const kube::Result<std::string> answer = client.Send({"GET", "/"});
    return answer ? *answer : answer.error().message;
  }

  const std::unique_ptr<webhook::Server> server_ = webhook::Server::Listen({{"127.0.0.1", "0"},
                                                                            nullptr,
                                                                            [](const auto& exchange) {
                                                                              exchange->Reply({200, "reached"});
                                                                            }})
                                                       .value();
};

TEST_F(Names, ALookupThatHangsHoldsUpOnlyItsOwnServer) {
  slow_name_hangs = true;
  const kube::Client slow = To("slow");
  EXPECT_THAT(Get(slow.Within(100ms)), testing::HasSubstr("the lookup of slow.lookup.test has not ended in time"));
  ASSERT_SOON_EQ(hanging_lookups.load(), 1);
  EXPECT_EQ(Get(To("quick")), "reached");
  slow_name_hangs = false;
  EXPECT_EQ(Get(slow), "reached");
  EXPECT_EQ(hanging_lookups, 1);
}

TEST_F(Names, EachAddressIsTriedAndAFailedLookupIsNamed) {
  EXPECT_EQ(Get(To("two")), "reached");
  EXPECT_THAT(Get(To("unknown")), testing::HasSubstr("cannot look up unknown.lookup.test"));
}

TEST_F(Names, AnAddressLosesItsPlaceOnlyIfNothingHasWorkedSinceTheFailedRequestBegan) {
  kube::Addresses addresses("two.lookup.test");
  const auto first = [&] { return addresses.Get(10s, {}).value().front(); };
  const Instant began = std::chrono::steady_clock::now() - 1s;
  addresses.Worked("127.0.0.1");
  addresses.Failed("127.0.0.1", began);
  EXPECT_EQ(first(), "127.0.0.1");
  addresses.Failed("127.0.0.1", std::chrono::steady_clock::now());
  EXPECT_EQ(first(), "127.0.0.2");
}

}  // namespace
}  // namespace fedquota::test
