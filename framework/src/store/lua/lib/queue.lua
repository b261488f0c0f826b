-- Opens every script of a queue. KEYS are those of `QueueKeys`, in its order.
local call = redis.call
local META, JOBS, DUE, DEAD, RECEIPTS, RECEIPT_TIMES = KEYS[1], KEYS[2], KEYS[3], KEYS[4], KEYS[5], KEYS[6]
local GATES, WAITING, UNIQUES, WINDOWS = KEYS[7], KEYS[8], KEYS[9], KEYS[10]
local RATES, STARTS, OVERRIDES, LINES_DUE = KEYS[11], KEYS[12], KEYS[13], KEYS[14]
local STREAMS = { front = KEYS[15], high = KEYS[16], ready = KEYS[17], low = KEYS[18], suspect = KEYS[19] }
local LANES = { 'suspect', 'front', 'high', 'ready', 'low' }
local GROUP, FORMAT = 'workers', 1

-- Some servers would write a round number as 3e+8.
local function digits(number)
  return string.format('%d', number)
end

-- At maxmemory Redis checks only a script's first write, and lets a removal pass.
local function allow_at_maxmemory()
  call('HDEL', META, '')
end

local function add_to_total(name, amount)
  if amount > 0 then call('HINCRBY', META, name, digits(amount)) end
end

-- Asks about a stream or a group that may be missing. A denial must not pass for that.
local function group_call(command, ...)
  local reply = redis.pcall(command, ...)
  if reply.err and (string.find(reply.err, "can't run this command") or string.find(reply.err, 'no permissions')) then
    error('NOPERM the user may not run ' .. command, 0)
  end
  return reply
end

-- Workers hear it after the script. Upkeep covers a message that is refused or lost.
local function wake(reason)
  redis.pcall('PUBLISH', string.sub(META, 1, -#'meta' - 1) .. 'wake', reason)
end

local stored_format, clock_offset, max_backlog = unpack(call('HMGET', META, 'format', 'clock_offset', 'max_backlog'))
-- Here, so that no script can misread or change a queue that a newer release has converted.
if stored_format and (tonumber(stored_format) or math.huge) > FORMAT then
  error('NEWERFORMAT ' .. string.match(META, '{.*}'), 0)
end

local function require_open()
  if not stored_format then error('UNOPENED', 0) end
end

-- Stops a loop that moves or returns jobs before large payloads make the script slow.
local bytes_left = 4 * 1024 * 1024
local function spend(bytes)
  bytes_left = bytes_left - bytes
end
local function spent()
  return bytes_left <= 0
end
