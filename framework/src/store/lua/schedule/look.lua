-- Tells a scheduler what it has to do, and renews the declarations that it agrees with.
-- ARGV: for how long the caller vouches, in milliseconds; '1' to forget what has expired;
--       then the key and the definition of each schedule that it declares.
-- Reply: { now, the next tick of a run-time schedule or nil, { key, record } for some that are due,
--          { record or nil, whether anyone vouches for it } for each declared one,
--          if some are due, from and until when the last process to make ticks had kept watch }.
local BATCH = '100'
require_open()

local keys, declared, renewals = {}, {}, {}
for i = 3, #ARGV, 2 do keys[#keys + 1] = ARGV[i] end
for i, text in ipairs(#keys > 0 and call('HMGET', SCHEDULES, unpack(keys)) or {}) do
  local stored = read_schedule(text)
  local agrees = stored and stored.definition == ARGV[2 + 2 * i]
  if agrees then
    renewals[#renewals + 1] = digits(now() + ARGV[1] + DORMANT_MS)
    renewals[#renewals + 1] = keys[i]
  end
  declared[i] = { stored and text or false, (agrees or is_vouched_for(keys[i])) and 1 or 0 }
end
if #renewals > 0 then
  allow_at_maxmemory()
  call('ZADD', EXPIRIES, unpack(renewals))
end

local expired = ARGV[2] == '1' and call('ZRANGE', EXPIRIES, '-inf', digits(now()), 'BYSCORE', 'LIMIT', '0', '1000') or {}
if #expired > 0 then
  call('ZREM', EXPIRIES, unpack(expired))
  call('HDEL', SCHEDULES, unpack(expired))
  call('HDEL', TEMPLATES, unpack(expired))
end

local next_tick, due = earliest(TICKS), {}
if next_tick and next_tick <= now() then
  local due_keys = call('ZRANGE', TICKS, '-inf', digits(now()), 'BYSCORE', 'LIMIT', '0', BATCH)
  for i, text in ipairs(call('HMGET', SCHEDULES, unpack(due_keys))) do
    -- One that was deleted by hand would stay due for ever.
    if read_schedule(text) then due[#due + 1] = { due_keys[i], text } else call('ZREM', TICKS, due_keys[i]) end
  end
end
return { now(), next_tick or false, due, declared, #due > 0 and call('HMGET', META, 'watched_since', 'watched_until') }
