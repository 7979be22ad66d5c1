#include "quota/model/size_caps.h"

#include <fmt/core.h>

#include <algorithm>

#include "base/text.h"
#include "quota/model/resource_names.h"

namespace fedquota::quota {
namespace {

int Rank(std::string_view name) {
  if (name.starts_with("requests.") || name.starts_with("limits.")) name.remove_prefix(name.find('.') + 1);
  if (name == "cpu" || name == "memory" || name == "ephemeral-storage" || name == kPods || name == kClaimCount)
    return 0;
  return IsHugepages(name) || name.ends_with(DeviceCountName("")) ? 1 : 2;
}

}  // namespace

bool CheckBound(const Field& where, size_t count, const SizeCap& bound) {
  if (count <= bound.most) return true;
  where.RejectPastLimit(fmt::format("has {} {}; the limit is {}", count, bound.what, bound.most));
  return false;
}

std::vector<Field> BoundedItems(const Field& list, const SizeCap& bound) {
  std::vector<Field> items = list.Items();
  CheckBound(list, items.size(), bound);
  if (items.size() > bound.kept()) items.erase(items.begin() + static_cast<ptrdiff_t>(bound.kept()), items.end());
  return items;
}

std::vector<std::pair<std::string, Field>> BoundedMembers(const Field& mapping, const SizeCap& bound) {
  std::vector<std::pair<std::string, Field>> members = mapping.Members();
  if (CheckBound(mapping, members.size(), bound)) return members;
  std::vector<std::string> names;
  names.reserve(members.size());
  for (const auto& member : members) names.push_back(member.first);
  names = KeptNames(std::move(names), bound.kept());
  std::erase_if(members, [&](const auto& member) { return !std::ranges::binary_search(names, member.first); });
  return members;
}

ResourceList BoundedResources(const Field& mapping) {
  ResourceList list;
  size_t longest = 0;
  for (const auto& [name, value] : BoundedMembers(mapping, kResourceNames)) {
    longest = std::max(longest, name.size());
    if (const std::optional<Quantity> amount = value.Amount()) list[Shortened(name)] = *amount;
  }
  CheckBound(mapping, longest, kNameBytes);
  return list;
}

std::string BoundedName(const Field& name) {
  std::string text = name.Text();
  CheckBound(name, text.size(), kNameBytes);
  return Shortened(std::move(text));
}

std::string Shortened(std::string name) {
  if (name.size() <= kNameBytes.most) return name;
  // Escaping can make each byte four, and the result must be within the limit.
  return fmt::format("{}~{}", Printable(std::string_view(name).substr(0, 64)), Digest(name));
}

std::vector<std::string> KeptNames(std::vector<std::string> names, size_t count) {
  if (names.size() > count) {
    const auto before = [](const std::string& a, const std::string& b) {
      return Rank(a) != Rank(b) ? Rank(a) < Rank(b) : a < b;
    };
    std::nth_element(names.begin(), names.begin() + static_cast<ptrdiff_t>(count), names.end(), before);
    names.resize(count);
  }
  std::sort(names.begin(), names.end());
  return names;
}

}  // namespace fedquota::quota
