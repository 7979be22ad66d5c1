#include "cli/manifests.h"

#include <fmt/core.h>

#include <algorithm>
#include <filesystem>
#include <iostream>
#include <nlohmann/json.hpp>
#include <optional>

#include "base/text.h"
#include "kube/files.h"
#include "quota/cost/kinds/kinds.h"
#include "quota/cost/placement.h"
#include "quota/cost/workload.h"

namespace fedquota::cli {
namespace {

namespace fs = std::filesystem;

quota::Source SourceFor(const std::string& api_version, const std::string& kind) {
  quota::Source source{"", quota::GroupOf(api_version), api_version.substr(api_version.find('/') + 1), "", kind};
  const quota::Kind* known = quota::FindKind(source.group, kind);
  source.resource =
      known != nullptr ? std::string(known->resource) : quota::FindSource(source.group, kind).value_or(source).resource;
  return source;
}

// How to write a known type that is in another letter case. Nothing if it is right, or unknown.
std::string RightSpelling(const quota::Source& source) {
  std::vector<std::pair<std::string, std::string>> known;
  for (const quota::Kind& kind : quota::BuiltInKinds()) known.emplace_back(kind.group, kind.kind);
  for (const quota::Source& other : quota::ControlPlaneSources()) known.emplace_back(other.group, other.kind);
  for (const auto& [group, kind] : known) {
    if (group != Lowercase(source.group) || Lowercase(kind) != Lowercase(source.kind)) continue;
    if (group == source.group && kind == source.kind) break;
    return fmt::format("apiVersion {} and kind {}", Lowercase(source.ApiVersion()), kind);
  }
  return "";
}

// What the API server would refuse in an object's type, since here it would pass for a kind that costs nothing.
std::optional<quota::Problem> CheckType(const quota::Source& source) {
  const auto made_of = [](const std::string& text, std::string_view marks) {
    const auto allowed = [&](unsigned char c) { return std::isalnum(c) != 0 || marks.find(c) != marks.npos; };
    return !text.empty() && std::all_of(text.begin(), text.end(), allowed);
  };
  if (!made_of(source.kind, "-")) return {{"kind", "can have only ASCII letters, digits and hyphens"}};
  if (!made_of(source.version, "-") || !made_of(source.ApiVersion(), "-./")) {
    return {{"apiVersion", Quoted(source.ApiVersion()) + " is not GROUP/VERSION, such as apps/v1"}};
  }
  const std::string spelling = RightSpelling(source);
  return spelling.empty() ? std::nullopt : std::optional<quota::Problem>({"kind", "must be " + spelling});
}

// The items of a typed list, such as a PodList, may leave out their own type.
void AddObject(Manifest manifest, std::string api_version, std::string kind, Manifests& manifests) {
  const Json& json = *manifest.json;
  if (json.is_null()) return;
  if (json.contains("apiVersion")) api_version = TextAt(json, {"apiVersion"});
  if (json.contains("kind")) kind = TextAt(json, {"kind"});
  if (json.is_array() || (kind.ends_with("List") && json.contains("items"))) {
    if (json.is_object() && !json["items"].is_array() && !json["items"].is_null()) {
      return manifests.errors.push_back(manifest.Describe({"items", "must be a list"}));
    }
    const Json& items = json.is_array() ? json : ItemsAt(json, {"items"});
    const std::string prefix =
        json.is_array() ? manifest.path : manifest.path + (manifest.path.empty() ? "items" : ".items");
    for (size_t i = 0; i < items.size(); ++i) {
      manifest.json = &items[i];
      manifest.path = fmt::format("{}[{}]", prefix, i);
      AddObject(manifest, api_version, json.is_array() ? "" : kind.substr(0, kind.size() - 4), manifests);
    }
  } else if (!json.is_object()) {
    manifests.errors.push_back(manifest.Describe({"", "is not a Kubernetes object"}));
  } else if (kind.empty() || api_version.empty()) {
    manifests.errors.push_back(manifest.Describe({kind.empty() ? "kind" : "apiVersion", "is required"}));
  } else if (api_version.starts_with("kustomize.config.k8s.io/")) {
    manifests.errors.push_back(manifest.Describe({"", "is for kustomize; pipe in the output of `kubectl kustomize`"}));
  } else {
    manifest.source = SourceFor(std::string(Trimmed(api_version)), std::string(Trimmed(kind)));
    if (const auto problem = CheckType(manifest.source)) return manifests.errors.push_back(manifest.Describe(*problem));
    manifests.objects.push_back(std::move(manifest));
  }
}

// A kustomization is refused, because the other files in its folder are only parts of what kubectl would apply.
bool RefuseKustomization(const fs::path& file, Manifests& manifests) {
  const std::string name = file.filename();
  if (name != "kustomization.yaml" && name != "kustomization.yml" && name != "Kustomization") return false;
  const std::string folder = file.has_parent_path() ? file.parent_path().string() : ".";
  manifests.errors.push_back(fmt::format(
      "{0} is a kustomize folder, whose files are not what is applied; pipe in `kubectl kustomize {0}` with -f -",
      folder));
  return true;
}

void AddText(const std::string& name, const kube::Result<std::string>& text, Manifests& manifests) {
  if (!text) return manifests.errors.push_back(text.error().message);
  kube::Result<std::vector<kube::YamlDocument>> documents = kube::ParseDocuments(*text);
  if (!documents)
    return manifests.errors.push_back(name + ':' + documents.error().message.substr(std::string_view("line ").size()));
  for (kube::YamlDocument& parsed : *documents) {
    const auto document = std::make_shared<const kube::YamlDocument>(std::move(parsed));
    for (const std::string& warning : document->warnings)
      manifests.warnings.push_back(fmt::format("{}:{}", name, warning));
    AddObject({{}, document->value.get(), name, document, ""}, "", "", manifests);
  }
}

void AddDirectory(const fs::path& directory, Manifests& manifests) {
  std::vector<fs::path> files;
  std::error_code error;
  for (fs::recursive_directory_iterator entry(directory, error), end; !error && entry != end; entry.increment(error)) {
    const std::string extension = Lowercase(entry->path().extension().string());
    std::error_code unreadable;
    if (RefuseKustomization(entry->path(), manifests)) return;
    if (entry->path().filename().string().starts_with('.')) {
      entry.disable_recursion_pending();
    } else if ((extension == ".yaml" || extension == ".yml" || extension == ".json") &&
               !entry->is_directory(unreadable)) {
      files.push_back(entry->path());
    }
  }
  if (error) manifests.errors.push_back(fmt::format("cannot read {}: {}", directory.string(), error.message()));
  if (!error && files.empty()) manifests.errors.push_back(directory.string() + " has no .yaml, .yml or .json file");
  std::sort(files.begin(), files.end());
  for (const fs::path& file : files) AddText(file, kube::ReadFile(file), manifests);
}

}  // namespace

std::string Manifest::Describe(const quota::Problem& problem) const {
  const std::string field = path.empty() || problem.path.empty() ? path + problem.path : path + '.' + problem.path;
  std::string text = fmt::format("{}:{}: document {}", file, document->LineOf(field), document->number);
  const std::string name = TextAt(*json, {"metadata", "name"});
  if (!source.kind.empty()) text += fmt::format(" ({}{}{})", source.kind, name.empty() ? "" : " ", name);
  return text + ": " + quota::Problem{field, problem.cause}.ToString();
}

void Manifests::AddScripts(quota::Scripts& scripts) const {
  std::map<std::string, quota::Script> by_name;
  for (const Manifest& manifest : objects) {
    if (manifest.source.role() != quota::Role::kScript) continue;
    quota::Document document(*manifest.json);
    by_name[TextAt(*manifest.json, {"metadata", "name"})] = quota::ReadScript(document.Root());
  }
  for (const auto& [name, script] : by_name) scripts.Add(script);
}

std::optional<quota::Object> Manifests::Find(const quota::Source& source, const std::string& ns,
                                             const std::string& name, const std::string& usual) const {
  const auto or_usual = [&](const std::string& given) { return given.empty() ? usual : given; };
  const bool namespaced = !source.kind.starts_with("Cluster");
  for (auto last = objects.rbegin(); last != objects.rend(); ++last) {
    const Manifest& manifest = *last;
    if (manifest.source.group != source.group || manifest.source.kind != source.kind ||
        TextAt(*manifest.json, {"metadata", "name"}) != name ||
        (namespaced && or_usual(TextAt(*manifest.json, {"metadata", "namespace"})) != or_usual(ns))) {
      continue;
    }
    return quota::ReadObject(manifest.source, *manifest.json, {}, nullptr).object;
  }
  return std::nullopt;
}

std::map<const Json*, const Manifest*> Manifests::Owners(const quota::Scripts& scripts) const {
  constexpr int kMaxDepth = 8;  // which also ends a cycle
  const auto key = [](const Json& object, const Json& typed, const Json& named) {
    return std::array{TextAt(object, {"metadata", "namespace"}), quota::GroupOf(TextAt(typed, {"apiVersion"})),
                      TextAt(typed, {"kind"}), TextAt(named, {"name"})};
  };
  std::map<std::array<std::string, 4>, const Manifest*> priced;
  for (const Manifest& manifest : objects) {
    if (!quota::IsPriced(manifest.source.group, manifest.source.kind, scripts)) continue;
    const Json type = {{"apiVersion", manifest.source.ApiVersion()}, {"kind", manifest.source.kind}};
    priced[key(*manifest.json, type, At(*manifest.json, {"metadata"}))] = &manifest;
  }
  const auto owner_of = [&](const Manifest& manifest) -> const Manifest* {
    for (const Json& reference : ItemsAt(*manifest.json, {"metadata", "ownerReferences"})) {
      const auto found = priced.find(key(*manifest.json, reference, reference));
      if (found == priced.end()) continue;
      const std::string uid = TextAt(*found->second->json, {"metadata", "uid"});
      if (uid.empty() || uid == TextAt(reference, {"uid"})) return found->second;
    }
    return nullptr;
  };

  std::map<const Json*, quota::Amounts> pods;
  const auto pods_of = [&](const Manifest& manifest) -> const quota::Amounts& {
    const auto [known, is_new] = pods.try_emplace(manifest.json);
    if (!is_new) return known->second;
    const quota::Object object =
        quota::ReadObject(manifest.source, *manifest.json, scripts, std::chrono::steady_clock::now).object;
    if (const auto* workload = object.As<quota::Workload>()) known->second = PodsOf(*workload);
    return known->second;
  };

  std::map<const Json*, const Manifest*> owners;
  for (const Manifest& manifest : objects) {
    // No rule charges an owner for these.
    if (manifest.source.role() != quota::Role::kWorkload ||
        (manifest.source.group.empty() && manifest.source.kind != "Pod"))
      continue;
    const Manifest* top = owner_of(manifest);
    for (int depth = 0; top != nullptr && owner_of(*top) != nullptr; ++depth)
      top = depth < kMaxDepth ? owner_of(*top) : nullptr;
    if (top != nullptr && pods_of(*top).Covers(pods_of(manifest))) owners[manifest.json] = top;
  }
  return owners;
}

Manifests LoadManifests(const std::vector<std::string>& inputs) {
  Manifests manifests;
  for (const std::string& input : inputs) {
    std::error_code ignored;
    if (input == "-") {
      AddText("<stdin>", kube::ReadAll(std::cin, "standard input"), manifests);
    } else if (fs::is_directory(input, ignored)) {
      AddDirectory(input, manifests);
    } else if (!RefuseKustomization(input, manifests)) {
      AddText(input, kube::ReadFile(input), manifests);
    }
  }
  return manifests;
}

}  // namespace fedquota::cli
