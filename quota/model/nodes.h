#pragma once

#include <string>
#include <string_view>
#include <vector>

#include "quota/model/label_selector.h"

namespace fedquota::quota {

// The nodes that a pod asks for: its node selector and its required node affinity.
class NodeChoice {
 public:
  // Longer choices lose requirements, the longest first. That only lets the pod land on more nodes.
  static constexpr size_t kMaxBytes = 512;

  // Takes `nodeSelector` and `affinity` from a pod spec, or from anything that is laid over one.
  void Overlay(const Field& spec);
  // Each label replaces an earlier one of its key.
  void Select(const Field& labels);
  void Select(const std::string& key, const std::string& value);
  // Takes a NodeSelector. Operators differ in how they merge two, so a second one lifts both.
  void Require(const Field& required);
  // The form that a Scope keeps. Equal choices have equal texts, and it is empty for a pod that may land anywhere.
  std::string Text() const;

 private:
  Labels selector_;
  std::vector<LabelSelector> terms_;  // any one must be met
  bool required_ = false;
};

// What follows a choice in the text of a pod that is bound to a node with these labels, as far as `keys` go. That
// node then stands in for the choice.
std::string BoundTo(const Labels& node, const std::vector<std::string>& keys);
// The choice alone.
std::string_view ChoiceIn(std::string_view text);

// How a pod stands to the nodes that have certain labels, and any others besides.
enum class Landing { kNever, kMay, kOnly };

// A NodeChoice's text, parsed once for comparing with many sets of labels.
class ParsedChoice {
 public:
  explicit ParsedChoice(std::string_view choice);

  Landing On(const Labels& labels) const;

 private:
  std::vector<LabelSelector> terms_;  // each includes the selector
};

inline Landing LandingOn(std::string_view choice, const Labels& labels) { return ParsedChoice(choice).On(labels); }

}  // namespace fedquota::quota
