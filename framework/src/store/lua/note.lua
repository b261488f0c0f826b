-- Reads or writes the notes of a running job, for its owner alone.
-- ARGV: consumer, lane, entry, id; then 'read', or 'step', name and value, or 'sleep', name and milliseconds,
--       or 'checkpoint', '' and value.
-- Reply: nil if the caller does not own the job. Else { now, steps, checkpoint or nil }: for a write, no
--        checkpoint and only the step of that name, as it was first stored.
local consumer, lane, entry, id, verb, name, value = unpack(ARGV)

local function line_for_step()
  local ends = verb == 'sleep' and digits(due_time('in', value))
  return table.concat({ name, digits(now()), ends or '', ends and 'null' or value }, '\t') .. '\n'
end

if not owns(consumer, lane, entry, id) then
  -- As for a heartbeat: the job went with the data of Redis, so this run goes on, with nowhere to write.
  local is_orphan = entry_time(entry) < (tonumber(call('HGET', META, 'created')) or math.huge)
  return is_orphan and { now(), (verb == 'step' or verb == 'sleep') and line_for_step() or '', false }
end
if verb == 'read' then
  local notes = call('HMGET', NOTES, id .. ' steps', id .. ' checkpoint')
  return { now(), notes[1] or '', notes[2] }
end

allow_at_maxmemory()
call('HSETNX', NOTES, id, '')
if verb == 'checkpoint' then
  call('HSET', NOTES, id .. ' checkpoint', value)
  return { now(), '', false }
end

local steps = call('HGET', NOTES, id .. ' steps') or ''
local start = string.find('\n' .. steps, '\n' .. name .. '\t', 1, true)
if start then
  write_something_to_wait_for()
  return { now(), string.sub(steps, start, (string.find(steps, '\n', start, true))), false }
end
call('HSET', NOTES, id .. ' steps', steps .. line_for_step())
return { now(), line_for_step(), false }
