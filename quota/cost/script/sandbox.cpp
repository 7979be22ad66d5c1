#include "quota/cost/script/sandbox.h"

#include <algorithm>
#include <cstdlib>
#include <lua.hpp>
#include <memory>
#include <nlohmann/json.hpp>

#include "base/text.h"
#include "quota/cost/script/lua_values.h"

namespace fedquota::quota {
namespace {

constexpr int kInstructionsPerCheck = 100;
constexpr double kMaxPatternSteps = 2e7;
constexpr size_t kMaxPatternBytes = 1024;
constexpr size_t kMaxMessageBytes = 300;

// A Run is a single call of a script. The Lua state reaches it as the allocator's data.
struct Run {
  const std::string& source;
  const std::string& function;
  const Json& argument;
  const std::vector<std::string>& result_names;
  const Clock& clock;
  Instant deadline;
  size_t bytes = 0;
  Json results = Json::object();
};

Run& RunOf(lua_State* lua) {
  void* run = nullptr;
  lua_getallocf(lua, &run);
  return *static_cast<Run*>(run);
}

void* Allocate(void* data, void* block, size_t old_size, size_t new_size) {
  Run& run = *static_cast<Run*>(data);
  if (new_size > old_size && new_size - old_size > kMaxScriptBytes - run.bytes) return nullptr;
  run.bytes = run.bytes - old_size + new_size;
  if (new_size != 0) return std::realloc(block, new_size);
  std::free(block);
  return nullptr;
}

void CheckTime(lua_State* lua, lua_Debug* /*event*/) {
  const Run& run = RunOf(lua);
  if (run.clock() < run.deadline) return;
  // From now on every instruction fails, so that pcall cannot outlast the limit.
  lua_sethook(lua, CheckTime, LUA_MASKCOUNT, 1);
  luaL_error(lua, "it ran for more than %d ms", static_cast<int>(kMaxScriptTime.count()));
}

int CallWrapped(lua_State* lua) {
  lua_pushvalue(lua, lua_upvalueindex(1));
  lua_insert(lua, 1);
  lua_call(lua, lua_gettop(lua) - 1, LUA_MULTRET);
  return lua_gettop(lua);
}

// The hook cannot interrupt the pattern matcher, so a match whose backtracking could be long is refused beforehand.
int CheckedMatch(lua_State* lua) {
  size_t subject_size = 0;
  size_t pattern_size = 0;
  luaL_checklstring(lua, 1, &subject_size);
  const char* text = luaL_checklstring(lua, 2, &pattern_size);
  const std::string_view pattern(text, pattern_size);
  const auto length = static_cast<double>(subject_size + 1);
  double steps = length * static_cast<double>(pattern_size);
  double repeats = 1;
  for (size_t i = 0; i < pattern.size(); ++i) {
    const bool escape = pattern[i] == '%' && ++i < pattern.size();
    if (std::string_view(escape ? "b123456789" : "*+-?").find(pattern.substr(i, 1)) != std::string_view::npos) {
      ++repeats;
      steps *= (length + repeats) / repeats;
    }
  }
  if (steps > kMaxPatternSteps || pattern_size > kMaxPatternBytes) {
    luaL_error(lua, "a pattern is too costly for a string of %d bytes", static_cast<int>(subject_size));
  }
  return CallWrapped(lua);
}

// Repeating an empty string allocates nothing, so the memory limit would not end it.
int CheckedRepeat(lua_State* lua) {
  if (luaL_checknumber(lua, 2) > static_cast<double>(kMaxScriptBytes))
    luaL_error(lua, "a string is repeated too often");
  return CallWrapped(lua);
}

int Require(lua_State* lua) {
  const std::string name = luaL_checkstring(lua, 1);
  if (name == "kube") {
    PushKubeModule(lua);
  } else if (name == "math" || name == "string" || name == "table") {
    lua_getglobal(lua, name.c_str());
  } else {
    luaL_error(lua, "module '%s' is not available", name.c_str());
  }
  return 1;
}

int Ignore(lua_State* /*lua*/) { return 0; }

void OpenSafeLibraries(lua_State* lua) {
  for (const lua_CFunction open : {luaopen_base, luaopen_table, luaopen_string, luaopen_math}) {
    lua_pushcfunction(lua, open);
    lua_call(lua, 0, 0);
  }
  // These reach files, load bytecode, or run code where the hook does not: finalizers and error handlers.
  for (const char* name : {"dofile", "loadfile", "load", "loadstring", "newproxy", "xpcall", "coroutine"}) {
    lua_pushnil(lua);
    lua_setglobal(lua, name);
  }
  lua_register(lua, "require", Require);
  lua_register(lua, "print", Ignore);
  lua_getglobal(lua, "string");
  for (const char* name : {"find", "match", "gmatch", "gfind", "gsub", "rep"}) {
    lua_getfield(lua, -1, name);
    lua_pushcclosure(lua, std::string_view(name) == "rep" ? CheckedRepeat : CheckedMatch, 1);
    lua_setfield(lua, -2, name);
  }
  lua_settop(lua, 0);
}

int Execute(lua_State* lua) {
  Run& run = RunOf(lua);
  OpenSafeLibraries(lua);
  if (run.source.starts_with(LUA_SIGNATURE[0])) luaL_error(lua, "a script must be source text");
  if (luaL_loadbuffer(lua, run.source.data(), run.source.size(), "=script") != 0) lua_error(lua);
  // Calls are hooked too, since one library function can call another in a loop that runs no instruction.
  lua_sethook(lua, CheckTime, LUA_MASKCOUNT | LUA_MASKCALL, kInstructionsPerCheck);
  lua_call(lua, 0, 0);
  lua_getglobal(lua, run.function.c_str());
  if (!lua_isfunction(lua, -1)) luaL_error(lua, "the script does not define it");
  PushJson(lua, run.argument);
  lua_call(lua, 1, static_cast<int>(run.result_names.size()));
  int index = 0;
  for (const std::string& name : run.result_names) run.results[name] = ToJson(lua, ++index);
  return 0;
}

}  // namespace

Result<Json> CallLua(const std::string& source, const std::string& function, const Json& argument,
                     const std::vector<std::string>& results, const Clock& clock) {
  Run run{source, function, argument, results, clock, clock() + kMaxScriptTime};
  const std::unique_ptr<lua_State, decltype(&lua_close)> lua(lua_newstate(Allocate, &run), lua_close);
  const int status = lua ? lua_cpcall(lua.get(), Execute, nullptr) : LUA_ERRMEM;
  if (status == 0) return Result<Json>(tl::in_place, std::move(run.results));
  if (status == LUA_ERRMEM) return Failure("it used more than " + std::to_string(kMaxScriptBytes >> 20U) + " MiB");
  if (lua_type(lua.get(), -1) != LUA_TSTRING) return Failure("it raised an error with no message");
  return Failure(Printable(std::string_view(lua_tostring(lua.get(), -1)).substr(0, kMaxMessageBytes)));
}

}  // namespace fedquota::quota
