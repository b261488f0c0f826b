-- Reads and changes the lines of an envelope (see `job/envelope.rs`), never its payload.
local ID_LENGTH, ERRORS_KEPT = 26, 5

-- Gives nil for bytes that are not an envelope.
local function unseal(envelope)
  local head_end = string.find(envelope, '\n\n', 1, true)
  if not head_end or string.sub(envelope, ID_LENGTH + 1, ID_LENGTH + 5) ~= '\njob ' then return nil end
  spend(#envelope)
  return {
    id = string.sub(envelope, 1, ID_LENGTH),
    head = string.sub(envelope, 1, head_end),
    tail = string.sub(envelope, head_end + 1),
  }
end

local function seal(job)
  return job.head .. job.tail
end

local function get_number(job, field)
  return tonumber(string.match(job.head, '\n' .. field .. ' (%d+)\n'))
end

local function unset(job, field)
  job.head = string.gsub(job.head, '\n' .. field .. ' [^\n]*', '')
end

local function set_number(job, field, number)
  unset(job, field)
  job.head = job.head .. field .. ' ' .. digits(number) .. '\n'
end

local function increment(job, field)
  local number = (get_number(job, field) or 0) + 1
  set_number(job, field, number)
  return number
end

-- `failure` is `KIND "MESSAGE"`. The oldest errors make room.
local function add_error(job, failure)
  local _, errors = string.gsub(job.head, '\nerror ', '%0')
  if errors >= ERRORS_KEPT then
    job.head = string.gsub(job.head, '\nerror [^\n]*', '', errors - ERRORS_KEPT + 1)
  end
  local attempt = (get_number(job, 'attempts') or 0) + 1
  job.head = job.head .. 'error ' .. digits(now()) .. ' ' .. digits(attempt) .. ' ' .. failure .. '\n'
end
