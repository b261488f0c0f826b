-- Redis TIME is the only clock. It is read once, so a script happens at one instant.
local micros, offset

local function real_micros()
  if not micros then
    local time = call('TIME')
    micros = time[1] * 1000000 + time[2]
  end
  return micros
end

-- For leases, in milliseconds.
local function real_now()
  return math.floor(real_micros() / 1000)
end

-- For due times and retention, in milliseconds. Only tests set the offset.
local function now()
  offset = offset or tonumber(call('HGET', META, 'clock_offset')) or 0
  return real_now() + offset
end

-- `now` rounds down, so one more millisecond keeps a wait from ending early.
local function after(wait)
  return now() + wait + 1
end

-- The lowest score of a sorted set, or nil.
local function earliest(set)
  return tonumber(call('ZRANGE', set, '0', '0', 'WITHSCORES')[2])
end

-- How long until the next scheduled job is due, or false if there is none.
local function micros_until_due()
  local due = earliest(DUE)
  return due and math.max(0, (due - now()) * 1000 - real_micros() % 1000) or false
end
