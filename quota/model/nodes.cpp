#include "quota/model/nodes.h"

#include <algorithm>

#include "base/text.h"

namespace fedquota::quota {
namespace {

// The text is the selector and then each term, with "|" between them. Each is requirements with ";" between them, as
// "zone=a,b". No label has any of these signs, which are in the order of Requirement::Operator.
constexpr std::string_view kSigns = "=!?~><";

constexpr char kBound = '@';

using Part = std::vector<std::string>;

Part PartOf(const LabelSelector& requirements) {
  Part part;
  for (const Requirement& one : requirements)
    part.push_back(one.key + kSigns[static_cast<size_t>(one.op)] + Join(one.values, ","));
  std::ranges::sort(part);
  return part;
}

std::string TextOf(const std::vector<Part>& parts) {
  std::vector<std::string> texts;
  texts.reserve(parts.size());
  for (const Part& part : parts) texts.push_back(Join(part, ";"));
  std::sort(texts.begin() + 1, texts.end());
  // A term that asks for nothing is met by every node.
  if (texts.size() > 1 && texts[1].empty()) texts.resize(1);
  return Join(texts, "|");
}

LabelSelector Parse(std::string_view part) {
  LabelSelector requirements;
  for (const std::string& text : Split(part, ';')) {
    const size_t sign = text.find_first_of(kSigns);
    if (sign == std::string::npos) continue;
    requirements.push_back({text.substr(0, sign), static_cast<Requirement::Operator>(kSigns.find(text[sign])),
                            Split(text.substr(sign + 1), ',')});
  }
  return requirements;
}

Landing LandingOf(const LabelSelector& requirements, const Labels& labels) {
  size_t pinned = 0;
  for (const auto& [key, value] : labels) {
    bool alone = false;
    for (const Requirement& one : requirements) {
      if (one.key != key) continue;
      if (!one.MetBy(&value)) return Landing::kNever;
      alone |= one.op == Requirement::Operator::kIn && one.values.size() == 1;
    }
    pinned += alone ? 1 : 0;
  }
  return pinned > 0 && pinned == labels.size() ? Landing::kOnly : Landing::kMay;
}

}  // namespace

void NodeChoice::Overlay(const Field& spec) {
  Select(spec["nodeSelector"]);
  if (const Field affinity = spec["affinity"])
    Require(affinity["nodeAffinity"]["requiredDuringSchedulingIgnoredDuringExecution"]);
}

void NodeChoice::Select(const Field& labels) {
  for (const auto& [key, value] : labels.Members()) Select(key, value.Text());
}

void NodeChoice::Select(const std::string& key, const std::string& value) {
  selector_.erase(key);
  if (FaultOfLabel(key, value).empty()) selector_[key] = value;
}

void NodeChoice::Require(const Field& required) {
  terms_.clear();
  if (std::exchange(required_, true)) return;
  for (const Field& term : required["nodeSelectorTerms"].Items()) {
    LabelSelector& requirements = terms_.emplace_back();
    for (const Field& expression : term["matchExpressions"].Items()) {
      if (Result<Requirement> requirement = ReadRequirement(expression, true))
        requirements.push_back(std::move(*requirement));
    }
  }
}

std::string NodeChoice::Text() const {
  if (selector_.empty() && terms_.empty()) return "";
  LabelSelector selector;
  for (const auto& [key, value] : selector_) selector.push_back({key, Requirement::Operator::kIn, {value}});
  std::vector<Part> parts = {PartOf(selector)};
  for (const LabelSelector& term : terms_) parts.push_back(PartOf(term));
  for (size_t longest = kMaxBytes;; longest /= 2) {
    for (Part& part : parts) std::erase_if(part, [&](const std::string& text) { return text.size() > longest; });
    if (std::string text = TextOf(parts); text.size() <= kMaxBytes) return text;
  }
}

std::string BoundTo(const Labels& node, const std::vector<std::string>& keys) {
  LabelSelector labels;
  for (const std::string& key : keys) {
    const auto label = node.find(key);
    labels.push_back(label != node.end() ? Requirement{key, Requirement::Operator::kIn, {label->second}}
                                         : Requirement{key, Requirement::Operator::kDoesNotExist, {}});
  }
  return kBound + Join(PartOf(labels), ";");
}

std::string_view ChoiceIn(std::string_view text) { return text.substr(0, text.find(kBound)); }

ParsedChoice::ParsedChoice(std::string_view choice) {
  if (const size_t bound = choice.find(kBound); bound != std::string_view::npos) choice.remove_prefix(bound + 1);
  if (choice.empty()) return;
  const std::vector<std::string> parts = Split(choice, '|');
  LabelSelector selector = Parse(parts.front());
  for (auto part = parts.begin() + 1; part != parts.end(); ++part) {
    LabelSelector& term = terms_.emplace_back(Parse(*part));
    term.insert(term.end(), selector.begin(), selector.end());
  }
  if (terms_.empty()) terms_.push_back(std::move(selector));
}

Landing ParsedChoice::On(const Labels& labels) const {
  std::optional<Landing> landing;
  for (const LabelSelector& term : terms_) {
    const Landing own = LandingOf(term, labels);
    landing = landing.value_or(own) == own ? own : Landing::kMay;
  }
  return landing.value_or(Landing::kMay);
}

}  // namespace fedquota::quota
