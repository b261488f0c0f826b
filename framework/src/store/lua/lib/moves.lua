-- Puts a job in its next place. Each move writes the index too.
local SUSPECT_AFTER_CRASHES = 2

local function make_ready(job, lane)
  if (get_number(job, 'crashes') or 0) >= SUSPECT_AFTER_CRASHES then lane = 'suspect' end
  local entry = call('XADD', STREAMS[lane], '*', 'envelope', seal(job))
  local keys = (job.gate or job.unique) and '\t' .. (job.gate or '') .. '\t' .. (job.unique or '') or ''
  call('HSET', JOBS, job.id, location(lane, entry) .. keys)
end

local next_due

local function schedule(job, due)
  next_due = next_due or earliest(DUE) or math.huge
  call('HSET', JOBS, job.id, 'scheduled\n' .. seal(job))
  call('ZADD', DUE, digits(due), job.id)
  if due < next_due then
    -- Workers hear it only after the script, so once is enough. Upkeep covers a refused or lost message.
    redis.pcall('PUBLISH', string.sub(META, 1, -#'meta' - 1) .. 'wake', 'due')
    next_due = 0
  end
end

local function entry_time(entry)
  return tonumber(string.match(entry, '^%d+'))
end

-- The job in an entry, or nil if the entry is foreign.
local function job_in(entry, fields)
  local job = #fields == 2 and fields[1] == 'envelope' and unseal(fields[2]) or nil
  if job and not get_number(job, 'at') then set_number(job, 'at', entry_time(entry)) end
  return job
end

local MOST_UNPACKED = 7000

-- Takes an entry from its holder. Gives the job in it, if that now needs a new place.
local function take_back(lane, entry)
  local fields = fields_of(lane, entry)
  local job = fields and job_in(entry, fields)
  if fields and not job then
    -- Too wide for Lua to copy. Leaving it pending at least keeps its bytes.
    if #fields > MOST_UNPACKED then return nil end
    call('XADD', STREAMS.front, '*', unpack(fields))
  end
  remove_entry(lane, entry)
  local record = job and look_up(job.id)
  -- If the index knows the job in another place, this entry was only a copy.
  if record and not is_at(record, lane, entry) then return nil end
  return job
end
