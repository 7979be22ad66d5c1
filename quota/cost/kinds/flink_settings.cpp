#include "quota/cost/kinds/flink_settings.h"

#include <algorithm>
#include <nlohmann/json.hpp>

#include "base/text.h"
#include "quota/cost/kinds/jvm_size.h"

namespace fedquota::quota {
namespace {

// No setting has a longer name, and nesting would make the sum of all names quadratic.
constexpr size_t kMaxKeyBytes = 256;

std::vector<std::string> Words(std::string_view text, std::string_view separators) {
  std::vector<std::string> parts;
  for (size_t at = 0; (at = text.find_first_not_of(separators, at)) != text.npos; at += parts.back().size()) {
    parts.emplace_back(text.substr(at, text.find_first_of(separators, at) - at));
  }
  return parts;
}

}  // namespace

FlinkSettings::FlinkSettings(const Field& configuration) : absent_(configuration.Absent()) { Add("", configuration); }

void FlinkSettings::Add(const std::string& prefix, const Field& section) {
  for (const auto& [name, value] : section.Members()) {
    if (!value || prefix.size() + name.size() > kMaxKeyBytes) continue;
    if (value.IsObject()) {
      Add(prefix + name + '.', value);
    } else {
      values_.emplace(prefix + name, value);
    }
  }
}

Field FlinkSettings::operator[](const std::string& key) const {
  const auto found = values_.find(key);
  return found == values_.end() ? absent_ : found->second;
}

Field FlinkSettings::Autoscaler(const std::string& key) const {
  return (*this)["job.autoscaler." + key].Or((*this)["kubernetes.operator.job.autoscaler." + key]);
}

std::vector<std::string> FlinkSettings::List(const std::string& key) const {
  const Field list = (*this)[key];
  return list.ToJson().is_array() ? list.Texts() : Words(list.Text(), "[];,'\" ");
}

std::map<std::string, std::string> FlinkSettings::Map(const std::string& key) const {
  std::map<std::string, std::string> map;
  for (const std::string& item : Words((*this)[key].Text(), "{},\n")) {
    const std::vector<std::string> words = Words(item, ":'\" ");
    if (!words.empty()) map[words.front()] = words.size() > 1 ? words.back() : "";
  }
  for (auto item = values_.lower_bound(key + '.'); item != values_.end() && item->first.starts_with(key + '.');
       ++item) {
    map[item->first.substr(key.size() + 1)] = item->second.Text();
  }
  return map;
}

int64_t FlinkSettings::Greatest(const std::string& key) const {
  int64_t greatest = 0;
  for (const auto& [name, number] : Map(key)) {
    greatest = std::max(greatest, Quantity::Parse(number).value_or(Quantity()).CeilDivide(Quantity::Of(1)));
  }
  return greatest;
}

std::optional<Quantity> FlinkSettings::ProcessMemory(const std::string& role) const {
  const auto setting = [&](const std::string& name) { return (*this)[role + ".memory." + name]; };
  const auto size = [&](const std::string& name) { return ReadJvmSize(setting(name), Quantity::Of(1)); };
  const auto size_or = [&](const std::string& name, int64_t mebibytes) {
    return size(name).value_or(kMebibyte.Times(mebibytes));
  };
  // Adds a part that is a fraction of the sum, within bounds.
  const auto with = [&](Quantity rest, const std::string& part, int64_t least, int64_t most) {
    const Quantity fraction = setting(part + ".fraction").Amount().value_or(Quantity::Milli(100));
    const Quantity others = std::max(Quantity::Of(1).Beyond(fraction), Quantity::Milli(1));
    const Quantity share = Quantity::Of(rest.Times(fraction).FloorDivide(others));
    return rest + std::max(std::min(share, size_or(part + ".max", most)), size_or(part + ".min", least));
  };

  if (const std::optional<Quantity> process = size("process.size")) return process;
  std::optional<Quantity> flink = size("flink.size");
  if (!flink && role == "jobmanager" && setting("heap.size"))
    flink = size_or("heap.size", 0) + size_or("off-heap.size", 128);
  if (!flink && setting("task.heap.size") && setting("managed.size")) {
    const Quantity parts = size_or("task.heap.size", 0) + size_or("managed.size", 0) +
                           size_or("framework.heap.size", 128) + size_or("framework.off-heap.size", 128) +
                           size_or("task.off-heap.size", 0);
    flink = with(parts, "network", 64, INT32_MAX);
  }
  return flink ? std::optional(with(*flink + size_or("jvm-metaspace.size", 256), "jvm-overhead", 192, 1024))
               : std::nullopt;
}

}  // namespace fedquota::quota
