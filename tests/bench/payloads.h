#pragma once

#include <cstdint>
#include <string>
#include <vector>

// JSON text of real size, made from a review that was recorded from Karmada's scheduler. Each binding asks for ten
// replicas of one CPU on two clusters. `number` gives it its name, its uid and its resourceVersion.
namespace fedquota::bench {

// As a client sends it.
std::string NewBinding(const std::string& ns, int64_t number);
// Returns the binding's Work for either of the two clusters, where an override adds a replica.
std::string NewWork(const std::string& ns, int64_t number);
std::string WorkNamespace(int cluster);
// As a list shows it.
void AppendStoredBinding(std::string& text, const std::string& ns, int64_t number);
void AppendStoredWork(std::string& text, const std::string& ns, int64_t number);
// A member's pod of one CPU, and the metadata of the ReplicaSet or the Deployment with that number.
inline constexpr int kPodsInDeployment = 10;
void AppendStoredPod(std::string& text, const std::string& ns, int64_t number);
std::string OwnerOfPods(int64_t number, bool replica_set);
// The recorded review: the scheduler places the ten replicas.
std::string PlacingReview(const std::string& ns, int64_t number);
// A stored binding gains two replicas.
std::string ScalingReview(const std::string& ns, int64_t number);
// The creates that cost the most within the limits: of a binding, of a Deployment, and of a kind with EndlessScript.
std::vector<std::string> DearestReviews(const std::string& ns);
// A customization that runs until it is stopped.
std::string EndlessScript();
// A quota that no run fills.
std::string RoomyQuota(const std::string& ns, const std::string& member_pods = "off");

// Above the resourceVersion of every binding.
inline constexpr const char* kListRevision = "900000000";

}  // namespace fedquota::bench
