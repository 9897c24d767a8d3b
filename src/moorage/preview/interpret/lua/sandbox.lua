-- Gives a function that runs a script with the names that Karmada offers it, and no others.
local call_helper, helpers = ...

-- Any text leads to this very table, as in ("a"):rep(9), so a copy of it would not do.
string.dump, string.gsub, string.rep = nil, nil, nil

local kube = {}
for _, name in ipairs(helpers) do
  kube[name] = function(...)
    local problem, value = call_helper(name, ...)
    if problem then error("kube." .. name .. ": " .. problem, 2) end
    return value
  end
end

local names = {
  assert = assert, error = error, ipairs = ipairs, next = next, pairs = pairs, pcall = pcall, select = select,
  tonumber = tonumber, tostring = tostring, type = type, unpack = unpack, xpcall = xpcall, _VERSION = _VERSION,
  math = math, string = string, table = table, os = { date = os.date, time = os.time },
  print = function() end,
}
names._G = names
setmetatable(names, { __index = function(_, name)
  if name == "kube" then error('Karmada has no global kube; start with: local kube = require("kube")', 2) end
end })
local modules = { kube = kube, math = math, os = names.os, string = string, table = table }
function names.require(name)
  return modules[name] or error("there is no module " .. tostring(name), 2)
end

return function(script, name, ...)
  -- Compiled code is not checked as it loads, and can reach outside the sandbox.
  if script:byte(1) == 27 then error("it must be source code", 0) end
  local chunk, problem = loadstring(script, "=line")
  if not chunk then error(problem, 0) end
  if name == "" then return nil, nil end
  setfenv(chunk, names)()
  if type(names[name]) ~= "function" then error("it defines no function " .. name, 0) end
  local first, second = names[name](...)
  return first, second
end
