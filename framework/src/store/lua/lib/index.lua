-- The hash JOBS says where each job is:
--   ENTRY                    in the stream `ready`
--   LANE ENTRY               in another stream
--   STATE, newline, envelope out of the streams: `scheduled` or `dead`

local function location(lane, entry)
  return lane == 'ready' and entry or lane .. ' ' .. entry
end

-- Gives { lane, entry } or { state, envelope }.
local function read_record(record)
  local state_end = string.find(record, '\n', 1, true)
  if state_end then
    return { state = string.sub(record, 1, state_end - 1), envelope = string.sub(record, state_end + 1) }
  end
  local lane, entry = string.match(record, '^(%a+) (.+)$')
  return { lane = lane or 'ready', entry = entry or record }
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
  return call('HGET', JOBS, id) == location(lane, entry) and holder_of(lane, entry) == consumer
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

-- XINFO answers with names and values in turn.
local function by_name(list)
  local named = {}
  for i = 1, #list, 2 do named[list[i]] = list[i + 1] end
  return named
end
