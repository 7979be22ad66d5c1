#pragma once

#include "base/json.h"

struct lua_State;

namespace fedquota::quota {

// These raise Lua errors, so they run inside a protected call. Lua is built as C++, so its errors unwind the stack.

void PushJson(lua_State* lua, const Json& value);

// An empty table becomes null, since it could be a list or a mapping.
Json ToJson(lua_State* lua, int index);

// Pushes the table that `require("kube")` gives.
void PushKubeModule(lua_State* lua);

}  // namespace fedquota::quota
