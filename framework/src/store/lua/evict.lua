-- Deletes some of the dead jobs that are past their retention, oldest first.
-- ARGV: how long dead jobs are kept in milliseconds, how many are kept.
-- Reply: how many it deleted.
local too_old = call('ZCOUNT', DEAD, '-inf', digits(now() - ARGV[1]))
local count = math.min(math.max(too_old, call('ZCARD', DEAD) - ARGV[2]), 500)
if count <= 0 then return 0 end

local last = digits(count - 1)
local ids = call('ZRANGE', DEAD, '0', last)
call('HDEL', JOBS, unpack(ids))
forget_notes(ids, 1)
call('ZREMRANGEBYRANK', DEAD, '0', last)
add_to_total('evicted', count)
return count
