#pragma once

#include <memory>
#include <string>
#include <vector>

#include "kube/yaml.h"
#include "quota/cost/reading.h"

namespace fedquota::cli {

// A Manifest is an object from a user's files.
struct Manifest {
  quota::Source source;  // the resource is known only for the kinds that fedquota has a rule for
  const Json* json = nullptr;
  std::string file;
  std::shared_ptr<const kube::YamlDocument> document;  // owns `json`
  std::string path;                                    // within the document, for an item of a List

  // "Deployment web"
  std::string Name() const { return source.kind + ' ' + TextAt(*json, {"metadata", "name"}); }
  // "app.yaml:12: document 2 (Deployment web): spec.replicas: ..."
  std::string Describe(const quota::Problem& problem) const;
};

struct Manifests {
  std::vector<Manifest> objects;
  // Errors are collected, so that a bad document does not hide the others.
  std::vector<std::string> errors;
  std::vector<std::string> warnings;

  // Adds the ResourceInterpreterCustomizations among the objects.
  void AddScripts(quota::Scripts& scripts) const;

  // Finds an object that another refers to. An object or a reference that names no namespace is in `usual`.
  std::optional<quota::Object> Find(const quota::Source& source, const std::string& ns, const std::string& name,
                                    const std::string& usual) const;

  // For each object that one of a priced kind owns, directly or through others among these: that owner, if it pays
  // for as much.
  std::map<const Json*, const Manifest*> Owners(const quota::Scripts& scripts) const;
};

// Each input is a file, a directory tree of .yaml, .yml and .json files, or "-" for standard input.
Manifests LoadManifests(const std::vector<std::string>& inputs);

}  // namespace fedquota::cli
