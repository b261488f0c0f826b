-- UNIQUES maps a unique key to the job that holds it. WINDOWS has the time until which a key outlasts its job.

local function is_unfinished(id)
  local record = look_up(id)
  return record and record.state ~= 'dead'
end

local function in_window(key)
  return (tonumber(call('ZSCORE', WINDOWS, key)) or 0) > now()
end

-- Gives the id of the job that has the key, if that is another one.
local function other_holder(job)
  local holder = call('HGET', UNIQUES, job.unique)
  if holder and holder ~= job.id and (is_unfinished(holder) or in_window(job.unique)) then return holder end
end

-- Gives the other holder, if there is one.
local function take_unique(job)
  local holder = other_holder(job)
  if holder then return holder end
  call('HSET', UNIQUES, job.unique, job.id)
  local window = get_number(job, 'window')
  if window then call('ZADD', WINDOWS, digits(now() + window), job.unique) end
end

local function free_unique(key, id, keep_window)
  if call('HGET', UNIQUES, key) ~= id or (keep_window and in_window(key)) then return end
  call('HDEL', UNIQUES, key)
  call('ZREM', WINDOWS, key)
end
