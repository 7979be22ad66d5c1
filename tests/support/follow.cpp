#include "tests/support/follow.h"

#include <nlohmann/json.hpp>

namespace fedquota::test {

std::jthread Follow(const kube::Client& client, const std::string& path, std::string version,
                    std::function<void(const Json& event)> receive) {
  return std::jthread(
      [client, path, version = std::move(version), receive = std::move(receive)](const std::stop_token& stop) mutable {
        while (!stop.stop_requested()) {
          const auto stream = client.Until(stop).Open({"GET", (path + "?watch=true&resourceVersion=").append(version)});
          std::string buffer;
          while (stream && (*stream)->Read(buffer, std::chrono::seconds(1)).value_or(kube::Stream::Status::kEnd) !=
                               kube::Stream::Status::kEnd) {
            for (size_t end = buffer.find('\n'); end != std::string::npos; end = buffer.find('\n')) {
              Json event = Json::parse(buffer.substr(0, end));
              buffer.erase(0, end + 1);
              receive(event);
              if (event["type"] == "ERROR") return;
              version = event["object"]["metadata"]["resourceVersion"];
            }
          }
          std::this_thread::sleep_for(std::chrono::milliseconds(50));
        }
      });
}

}  // namespace fedquota::test
