-- The hash JOBS says where each job is:
--   ENTRY                      in the stream `ready`
--   LANE ENTRY                 in another stream
--   either, tab, GATE, tab, UNIQUE KEY, if it holds one. So they can be freed if the entry is deleted by hand
--   STATE, newline, envelope   out of the streams: `scheduled`, `dead` or `waiting TURN`

local function location(lane, entry)
  return lane == 'ready' and entry or lane .. ' ' .. entry
end

-- Gives { lane, entry, gate, unique } or { state, turn, envelope }.
local function read_record(record)
  local state_end = string.find(record, '\n', 1, true)
  if state_end then
    local state, turn = string.match(record, '^(%a+) ?(%d*)')
    return { state = state, turn = turn, envelope = string.sub(record, state_end + 1) }
  end
  local lane, entry, gate, unique = string.match(record, '^(%a*) ?([^\t]+)\t?([^\t]*)\t?([^\t]*)')
  return {
    lane = lane == '' and 'ready' or lane,
    entry = entry,
    gate = gate ~= '' and gate,
    unique = unique ~= '' and unique,
  }
end

local function is_at(record, lane, entry)
  return record and record.lane == lane and record.entry == entry
end

local function look_up(id)
  local record = call('HGET', JOBS, id)
  return record and read_record(record)
end

local function fields_of(lane, entry)
  local found = call('XRANGE', STREAMS[lane], entry, entry)[1]
  return found and found[2]
end

-- The consumer that an entry was delivered to, or nil. The group may be missing.
local function holder_of(lane, entry)
  local pending = redis.pcall('XPENDING', STREAMS[lane], GROUP, entry, entry, '1')[1]
  return pending and pending[2]
end

-- A lossy failover can deliver an entry twice, or give its id to another job, so both are checked.
local function owns(consumer, lane, entry, id)
  return is_at(look_up(id), lane, entry) and holder_of(lane, entry) == consumer
end

-- Gives how many entries a stream has, how many of them are running, and who holds those.
local function measure(lane)
  local length = call('XLEN', STREAMS[lane])
  local pending = length > 0 and redis.pcall('XPENDING', STREAMS[lane], GROUP) or {}
  return length, math.min(length, pending[1] or 0), pending[4] or {}
end

local function remove_entry(lane, entry)
  call('XACK', STREAMS[lane], GROUP, entry)
  call('XDEL', STREAMS[lane], entry)
end

-- For a list of names and values in turn.
local function by_name(list)
  local named = {}
  for i = 1, #list, 2 do named[list[i]] = list[i + 1] end
  return named
end
