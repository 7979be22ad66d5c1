#pragma once

#include <memory>
#include <string>
#include <vector>

#include "kube/yaml.h"
#include "quota/cost/reading.h"

namespace fedquota::cli {

// One object from a user's files.
struct Manifest {
  quota::Source source;  // its resource is known only for the kinds that fedquota has a rule for
  const Json* json = nullptr;
  std::string file;
  std::shared_ptr<const kube::YamlDocument> document;  // owns `json`
  std::string path;                                    // within the document, for an item of a List

  // "app.yaml:12: document 2 (Deployment web): spec.replicas: ..."
  std::string Describe(const quota::Problem& problem) const;
};

struct Manifests {
  std::vector<Manifest> objects;
  // One bad document does not hide the others.
  std::vector<std::string> errors;

  // Adds the ResourceInterpreterCustomizations among the objects.
  void AddScripts(quota::Scripts& scripts) const;
};

// Each input is a file, a directory tree of .yaml, .yml and .json files, or "-" for standard input.
Manifests LoadManifests(const std::vector<std::string>& inputs);

}  // namespace fedquota::cli
