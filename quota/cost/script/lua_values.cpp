#include "quota/cost/script/lua_values.h"

#include <cmath>
#include <lua.hpp>
#include <nlohmann/json.hpp>

namespace fedquota::quota {
namespace {

// Tables can share parts or contain themselves, so a small one can stand for a huge or endless value.
struct Allowance {
  int depth = 64;
  int64_t bytes = int64_t{8} << 20U;
};

std::string StringAt(lua_State* lua, int index, Allowance& allowance) {
  lua_pushvalue(lua, index);  // lua_tolstring would turn a number key into a string in place
  size_t size = 0;
  const char* text = lua_tolstring(lua, -1, &size);
  if (text == nullptr) luaL_error(lua, "a table key is neither a string nor a number");
  allowance.bytes -= static_cast<int64_t>(size);
  std::string copy(text, size);
  lua_pop(lua, 1);
  return copy;
}

Json Convert(lua_State* lua, int index, Allowance& allowance);

Json ConvertTable(lua_State* lua, int index, Allowance& allowance) {
  if (--allowance.depth < 0) luaL_error(lua, "a table is nested too deeply or contains itself");
  luaL_checkstack(lua, 4, "a table is nested too deeply");
  Json table;
  const int length = static_cast<int>(lua_objlen(lua, index));
  for (int i = 1; i <= length; ++i) {
    lua_rawgeti(lua, index, i);
    table.push_back(Convert(lua, lua_gettop(lua), allowance));
    lua_pop(lua, 1);
  }
  if (length == 0) {
    for (lua_pushnil(lua); lua_next(lua, index) != 0; lua_pop(lua, 1)) {
      const std::string key = StringAt(lua, -2, allowance);
      table[key] = Convert(lua, lua_gettop(lua), allowance);
    }
  }
  ++allowance.depth;
  return table;
}

Json Convert(lua_State* lua, int index, Allowance& allowance) {
  allowance.bytes -= 64;
  if (allowance.bytes < 0) luaL_error(lua, "a value is too large");
  switch (lua_type(lua, index)) {
    case LUA_TBOOLEAN:
      return lua_toboolean(lua, index) != 0;
    case LUA_TNUMBER: {
      const double number = lua_tonumber(lua, index);
      if (!std::isfinite(number)) luaL_error(lua, "a number is not finite");
      return std::trunc(number) == number && std::abs(number) < 9e18 ? Json(static_cast<int64_t>(number))
                                                                     : Json(number);
    }
    case LUA_TSTRING:
      return StringAt(lua, index, allowance);
    case LUA_TTABLE:
      return ConvertTable(lua, index, allowance);
    default:
      return nullptr;
  }
}

}  // namespace

void PushJson(lua_State* lua, const Json& value) {
  luaL_checkstack(lua, 3, "the object is nested too deeply");
  if (value.is_structured()) {
    lua_newtable(lua);
    lua_Integer position = 0;
    for (auto item = value.begin(); item != value.end(); ++item) {
      if (value.is_array()) {
        lua_pushinteger(lua, ++position);
      } else {
        lua_pushlstring(lua, item.key().data(), item.key().size());
      }
      PushJson(lua, *item);
      lua_rawset(lua, -3);
    }
  } else if (value.is_string()) {
    const auto& text = value.get_ref<const std::string&>();
    lua_pushlstring(lua, text.data(), text.size());
  } else if (value.is_number()) {
    lua_pushnumber(lua, value.get<double>());
  } else if (value.is_boolean()) {
    lua_pushboolean(lua, value.get<bool>() ? 1 : 0);
  } else {
    lua_pushnil(lua);
  }
}

Json ToJson(lua_State* lua, int index) {
  Allowance allowance;
  return Convert(lua, index, allowance);
}

}  // namespace fedquota::quota
