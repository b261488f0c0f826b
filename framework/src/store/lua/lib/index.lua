-- The hash JOBS says where each job is:
--   ENTRY                      in the stream `ready`
--   LANE ENTRY                 in another stream
--   STATE, newline, envelope   out of the streams: `scheduled`, `dead` or `waiting TURN`
-- An entry may be followed by five fields, each after a tab: the job's gate, its unique key, the rate that has a
-- start reserved for it or `started`, `cancelled`, and its batch. So they can be freed even if the entry is deleted by hand.

local function location(lane, entry)
  return lane == 'ready' and entry or lane .. ' ' .. entry
end

-- Gives { lane, entry, gate, unique, reserved, started, cancelled, batch } or { state, turn, envelope }.
local function read_record(record)
  local state_end = string.find(record, '\n', 1, true)
  if state_end then
    local state, turn = string.match(record, '^(%a+) ?(%d*)')
    return { state = state, turn = turn, envelope = string.sub(record, state_end + 1) }
  end
  local lane, entry, gate, unique, rate, mark, batch =
    string.match(record, '^(%a*) ?([^\t]+)\t?([^\t]*)\t?([^\t]*)\t?([^\t]*)\t?([^\t]*)\t?([^\t]*)')
  return {
    lane = lane == '' and 'ready' or lane,
    entry = entry,
    gate = gate ~= '' and gate,
    unique = unique ~= '' and unique,
    reserved = rate ~= '' and rate ~= 'started' and rate,
    started = rate == 'started',
    cancelled = mark == 'cancelled',
    batch = batch ~= '' and batch,
  }
end

-- For a job in a stream.
local function write_record(id, record)
  local text, rate = location(record.lane, record.entry), record.reserved or record.started and 'started'
  if record.gate or record.unique or rate or record.cancelled or record.batch then
    text = text .. '\t' .. (record.gate or '') .. '\t' .. (record.unique or '') .. '\t' .. (rate or '')
      .. (record.cancelled and '\tcancelled' or record.batch and '\t' or '') .. (record.batch and '\t' .. record.batch or '')
  end
  call('HSET', JOBS, id, text)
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
  local pending = group_call('XPENDING', STREAMS[lane], GROUP, entry, entry, '1')[1]
  return pending and pending[2]
end

-- A lossy failover can deliver an entry twice, or give its id to another job, so both are checked.
-- Gives the job's record.
local function owns(consumer, lane, entry, id)
  local record = look_up(id)
  return is_at(record, lane, entry) and holder_of(lane, entry) == consumer and record
end

-- Gives how many entries a stream has, how many of them are running, and who holds those.
local function measure(lane)
  local length = call('XLEN', STREAMS[lane])
  local pending = length > 0 and group_call('XPENDING', STREAMS[lane], GROUP) or {}
  return length, math.min(length, pending[1] or 0), pending[4] or {}
end

local function remove_entry(lane, entry)
  call('XACK', STREAMS[lane], GROUP, entry)
  call('XDEL', STREAMS[lane], entry)
end

-- How many jobs are unfinished.
local function backlog()
  local jobs = call('ZCARD', DUE) + call('ZCARD', WAITING)
  for _, lane in ipairs(LANES) do jobs = jobs + call('XLEN', STREAMS[lane]) end
  return jobs
end
