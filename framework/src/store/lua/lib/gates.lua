-- A gate lets at most `limit` jobs into the streams. GATES counts those that are through.

local function jobs_through(gate)
  return tonumber(call('HGET', GATES, gate)) or 0
end

local function is_concurrency(gate)
  return string.sub(gate, 1, #'concurrency') == 'concurrency'
end

local function gate_override(gate)
  return is_concurrency(gate) and tonumber(override_of(gate) or '') or nil
end

-- For a job that is due.
local function pass_gate(job, lane)
  if job.gate and get_number(job, 'keeps_gate') then
    unset(job, 'keeps_gate')
  elseif job.gate then
    local is_full = jobs_through(job.gate) >= (gate_override(job.gate) or get_number(job, 'limit'))
    -- There can be room and a line: its first job has a lower limit, or it is about to be reviewed.
    if is_full or first_of(WAITING, job.gate) then return join_line(job.gate, job, 'normal') end
    call('HINCRBY', GATES, job.gate, '1')
  end
  pass_rate(job, lane)
end

-- Lets in as many as there is room for, now that `leaving` jobs are no longer through.
local function review_gate(gate, leaving)
  local before, override = jobs_through(gate), gate_override(gate)
  local through, admitted = math.max(0, before - leaving), 0
  while true do
    local first = first_of(WAITING, gate)
    if not first then break end
    local job = job_at(first)
    -- Jobs of one gate differ in their limit after a deploy has changed it.
    local limit = override or job and get_number(job, 'limit') or math.huge
    if through >= limit then break end
    call('ZREM', WAITING, first)
    if job then
      pass_rate(job, 'ready')
      through = through + 1
    end
    admitted = admitted + 1
    -- Saves a look at the next job, where that cannot have a higher limit.
    if through >= limit and (override or not is_concurrency(gate)) then break end
    if admitted == MOST_ADMITTED_AT_ONCE or spent() then
      review_at(gate, now())
      break
    end
  end
  if through == 0 then
    call('HDEL', GATES, gate)
  elseif through ~= before then
    call('HSET', GATES, gate, digits(through))
  end
end

local function free_gate(gate)
  review_gate(gate, 1)
end

-- For a job that was through its gate, and must run again later.
local function reschedule(job, due, keep_gate)
  if job.gate and (keep_gate or get_number(job, 'ordered')) then
    set_number(job, 'keeps_gate', 1)
  elseif job.gate then
    free_gate(job.gate)
  end
  schedule(job, due)
end
