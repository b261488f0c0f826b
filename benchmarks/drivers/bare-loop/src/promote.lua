-- Moves due jobs to the stream.
-- KEYS: the stream, the delayed jobs. ARGV: now, in ms. Reply: the next due time, or nil.
local due = redis.call('ZRANGE', KEYS[2], '-inf', ARGV[1], 'BYSCORE', 'LIMIT', 0, 1000)
for _, job in ipairs(due) do
  redis.call('XADD', KEYS[1], '*', 'd', job)
end
if #due > 0 then
  redis.call('ZREMRANGEBYRANK', KEYS[2], 0, #due - 1)
end
return redis.call('ZRANGE', KEYS[2], 0, 0, 'WITHSCORES')[2]
