#include "quota/storage/records.h"

#include "quota/storage/codec.h"

namespace fedquota::quota {
bool Sound(const Object& object) { return RowOf(object.source.role()).is_content(object.content.get()); }
bool Sound(const Hold& hold) { return Sound(hold.object); }
bool Sound(const Entry& entry) {
  return std::ranges::all_of(entry.stored, [](const Object& object) { return Sound(object); });
}

template std::string Encode(const Entry&);
template std::string Encode(const Hold&);
template std::string Encode(const Object&);
template std::string Encode(const Charge&);
template std::string Encode(const Bucket&);
template Result<Entry> Decode(std::string_view);
template Result<Hold> Decode(std::string_view);
template Result<Object> Decode(std::string_view);
template Result<Charge> Decode(std::string_view);

}  // namespace fedquota::quota
