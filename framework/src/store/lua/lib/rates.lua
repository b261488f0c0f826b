-- A rate allows `limit` starts in any `per` milliseconds. STARTS logs them as `LINE tab TIME tab RUN`, at one score.
-- A job enters the stream only with a start reserved for it, so a throttled key takes up no worker's time.
-- RATES has `LIMIT PER RESERVED` for each key in use.
local SLOWEST_CLEAN_UP = 1000

local function stamp(line, ms)
  return line .. '\t' .. string.format('%015d', math.max(ms, 0))
end

-- `job`, if it is given, says what the code now asks for. Gives nil for a key that is not in use.
local function load_rate(line, job)
  local declared, reserved = string.match(call('HGET', RATES, line) or '', '^(%d+ %d+) (%d+)')
  declared = job and find_line(job.head, 'allowance') or declared
  if not declared then return nil end
  local limit, per = string.match(override_of(line) or declared, '(%d+) (%d+)')
  -- The code's own period counts again once an override is cleared.
  local kept = math.max(per, string.match(declared, ' (%d+)'))
  call('ZREMRANGEBYLEX', STARTS, '[' .. line .. '\t', '(' .. stamp(line, now() - kept))
  return {
    line = line,
    declared = declared,
    limit = tonumber(limit),
    per = tonumber(per),
    kept = kept,
    used = call('ZLEXCOUNT', STARTS, '[' .. stamp(line, now() - per), '(' .. line .. '\n'),
    reserved = tonumber(reserved) or 0,
  }
end

local function has_room(rate)
  return rate.used + rate.reserved < rate.limit
end

local function reserve(rate, job, lane)
  rate.reserved = rate.reserved + 1
  make_ready(job, lane, true)
end

-- When the oldest start in the last `period` leaves it, or never.
local function next_expiry(line, period)
  local oldest = call('ZRANGEBYLEX', STARTS, '[' .. stamp(line, now() - period), '(' .. line .. '\n', 'LIMIT', '0', '1')[1]
  return oldest and string.match(oldest, '\t(%d+)') + period + 1 or math.huge
end

-- Lets in as many as there is room for, sets the timer, and stores the rate or forgets it.
local function save_rate(rate)
  local first, admitted = first_of(WAITING, rate.line), 0
  while first and has_room(rate) and admitted < MOST_ADMITTED_AT_ONCE and not spent() do
    local job = job_at(first)
    call('ZREM', WAITING, first)
    if job then
      unset(job, 'keeps_gate')
      reserve(rate, job, 'ready')
    end
    first, admitted = first_of(WAITING, rate.line), admitted + 1
  end

  local due = rate.used > 0 and next_expiry(rate.line, rate.per) or math.huge
  if rate.kept > rate.per then due = math.min(due, next_expiry(rate.line, rate.kept)) end
  if not first then
    due = math.max(due, now() + SLOWEST_CLEAN_UP)
  elseif has_room(rate) then
    due = now()
  end
  due = due < math.huge and due
  if due then review_at(rate.line, due) else call('ZREM', LINES_DUE, rate.line) end
  if due or first or rate.reserved > 0 then
    call('HSET', RATES, rate.line, rate.declared .. ' ' .. digits(rate.reserved))
  else
    call('HDEL', RATES, rate.line)
  end
end

local function wait_for_rate(job, rank)
  if job.gate then set_number(job, 'keeps_gate', 1) end
  join_line(job.rate, job, rank)
end

-- For a job that is due and through its gate.
local function pass_rate(job, lane)
  if not job.rate then return make_ready(job, lane) end
  local rate = load_rate(job.rate, job)
  if has_room(rate) and not first_of(WAITING, job.rate) then
    reserve(rate, job, lane)
  else
    wait_for_rate(job, job.priority)
  end
  save_rate(rate)
end

-- `returned` is how many reserved starts will not happen.
local function review_rate(line, returned)
  local rate = load_rate(line)
  if not rate then return call('ZREM', LINES_DUE, line) end
  rate.reserved = math.max(0, rate.reserved - returned)
  save_rate(rate)
end
