-- One snapshot of a queue. It writes nothing.
-- ARGV: the names of totals.
-- Reply: { ready, running, scheduled, dead, { each total or nil } }.
local ready, running = 0, 0
for _, lane in ipairs(LANES) do
  local length, held = measure(lane)
  ready, running = ready + length - held, running + held
end
return { ready, running, call('ZCARD', DUE), call('ZCARD', DEAD), call('HMGET', META, unpack(ARGV)) }
