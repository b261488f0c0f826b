-- A gate lets at most `limit` jobs into the streams. GATES counts those that are through. The others are in
-- WAITING as `GATE tab TURN tab ID`, all at one score, so each gate's line is a range that sorts by turn.
local MOST_ADMITTED_AT_ONCE = 32

local function place_in_line(gate, turn, id)
  return gate .. '\t' .. turn .. '\t' .. id
end

-- For a job that is due.
local function pass_gate(job, lane)
  if job.gate and get_number(job, 'keeps_gate') then
    unset(job, 'keeps_gate')
  elseif job.gate then
    if (tonumber(call('HGET', GATES, job.gate)) or 0) >= get_number(job, 'limit') then
      local turn = string.format('%015d', call('HINCRBY', META, 'turns', '1'))
      call('HSET', JOBS, job.id, 'waiting ' .. turn .. '\n' .. seal(job))
      call('ZADD', WAITING, '0', place_in_line(job.gate, turn, job.id))
      return
    end
    call('HINCRBY', GATES, job.gate, '1')
  end
  make_ready(job, lane)
end

-- For a job that was through its gate. Its place goes to the next in line.
local function free_gate(gate)
  local before = tonumber(call('HGET', GATES, gate)) or 1
  local through = before - 1
  for _ = 1, MOST_ADMITTED_AT_ONCE do
    local first = call('ZRANGEBYLEX', WAITING, '[' .. gate .. '\t', '(' .. gate .. '\n', 'LIMIT', '0', '1')[1]
    if not first then break end
    local record = look_up(string.sub(first, -ID_LENGTH))
    local job = record and record.state == 'waiting' and unseal(record.envelope)
    -- Jobs of one gate differ in their limit after a deploy has changed it.
    local limit = job and get_number(job, 'limit') or math.huge
    if through >= limit then break end
    call('ZREM', WAITING, first)
    if job then
      make_ready(job, 'ready')
      through = through + 1
    end
    if through >= limit or spent() then break end
  end
  if through == 0 then
    call('HDEL', GATES, gate)
  elseif through ~= before then
    call('HSET', GATES, gate, digits(through))
  end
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
