-- One snapshot of a queue. It writes nothing.
-- ARGV: the names of totals.
-- Reply: { ready, running, scheduled, waiting, dead, whether it is paused, its max_backlog or nil,
--          { each total or nil } }.
local ready, running = 0, 0
for _, lane in ipairs(LANES) do
  local length, held = measure(lane)
  ready, running = ready + length - held, running + held
end
local scheduled, waiting, dead = call('ZCARD', DUE), call('ZCARD', WAITING), call('ZCARD', DEAD)
local paused = call('HEXISTS', META, 'paused')
return { ready, running, scheduled, waiting, dead, paused, max_backlog, call('HMGET', META, unpack(ARGV)) }
