-- Deletes every key of a queue, those of its schedules included.
-- ARGV: 'force' or ''.
-- Reply: how many jobs it had. Unless it is forced, it deletes nothing if there are any.
local jobs = 0
for _, lane in ipairs(LANES) do jobs = jobs + call('XLEN', STREAMS[lane]) end
jobs = jobs + call('ZCARD', DUE) + call('ZCARD', WAITING) + call('ZCARD', DEAD)
-- The caller saw no run-time schedule, but one may have been put since. It counts as a job.
if ARGV[1] ~= 'force' then
  jobs = jobs + call('ZCARD', KEYS[#KEYS - 1])
  if jobs > 0 then return jobs end
end

local life = call('HMGET', META, 'created', 'removed')
call('UNLINK', unpack(KEYS))
-- A worker that still serves the queue opens it again, and must not take this for a loss of data.
if life[1] or life[2] then
  call('HSET', META, 'removed', life[1] or life[2])
  call('EXPIRE', META, '60')
end
return jobs
