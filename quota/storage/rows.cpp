#include "quota/storage/rows.h"

namespace fedquota::quota {

void Rows::Note(const StorageResult<>& result) {
  if (!result && !error_) error_ = result.error();
}

bool Rows::Flush() {
  if (!error_ && !batch_.empty()) Note(storage_.Write(batch_));
  batch_.clear();
  return !error_;
}

void Rows::Reopen() {
  batch_.clear();
  error_.reset();
  Note(storage_.Reopen());
}

void Rows::Discard(const std::string& reason) {
  batch_.clear();
  error_.reset();
  Note(storage_.Discard(reason));
}

std::optional<std::string> Rows::Get(const std::string& key) {
  if (const auto pending = batch_.find(key); pending != batch_.end()) return pending->second;
  StorageResult<std::optional<std::string>> value = storage_.Get(key);
  if (value) return std::move(*value);
  Note(tl::make_unexpected(value.error()));
  return std::nullopt;
}

void Rows::Scan(const std::string& prefix, const std::string& after, const Storage::Visitor& visit) {
  if (Flush()) Note(storage_.Scan(prefix, after, visit));
}

}  // namespace fedquota::quota
