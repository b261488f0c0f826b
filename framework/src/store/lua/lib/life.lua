-- The steps of a job's life that take or free its gate and its unique key.

-- For a job whose time has come.
local function fall_due(job, lane)
  -- From now on an enqueue could come too late for this run, so it has to make a new job.
  if job.unique and get_number(job, 'debounce') then free_unique(job.unique, job.id) end
  pass_gate(job, lane)
end

-- For a new job. If it is a duplicate, gives the id of the first.
local function admit(job, due, lane)
  local debounce = job.unique and get_number(job, 'debounce')
  local first = job.unique and take_unique(job)
  if first then
    add_to_total('duplicates', 1)
    -- A debounced job that has not fallen due takes the newcomer's arguments and time.
    local record = debounce and look_up(first)
    local earlier = record and record.state == 'scheduled' and unseal(record.envelope)
    if not earlier or not get_number(earlier, 'debounce') or get_number(earlier, 'keeps_gate') then return first end
    job = unseal(first .. string.sub(seal(job), ID_LENGTH + 1))
    unset(job, 'keeps_gate')
  end
  if debounce then due = math.max(due, after(debounce)) end
  set_number(job, 'at', due)
  if due > now() then schedule(job, due) else fall_due(job, lane) end
  return first
end

-- `keys` is a job or a record, of a job that was in a stream and has ended.
local function free_keys(id, keys, keep_window)
  if keys.unique then free_unique(keys.unique, id, keep_window) end
  if keys.gate then free_gate(keys.gate) end
end

local function bury(job)
  call('HSET', JOBS, job.id, 'dead\n' .. seal(job))
  call('ZADD', DEAD, digits(now()), job.id)
  add_to_total('died', 1)
  free_keys(job.id, job, true)
end

-- Removes every trace of a job, in any state.
local function erase(id, record)
  call('HDEL', JOBS, id)
  if record.entry then
    remove_entry(record.lane, record.entry)
    return free_keys(id, record)
  end
  local job = unseal(record.envelope)
  if record.state == 'waiting' then
    call('ZREM', WAITING, place_in_line(job.gate, record.turn, id))
  else
    call('ZREM', record.state == 'dead' and DEAD or DUE, id)
  end
  free_keys(id, { unique = job.unique, gate = get_number(job, 'keeps_gate') and job.gate })
end
