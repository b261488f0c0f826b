-- Forgets some of the jobs whose entry was deleted by hand. It scans only while the counts disagree.
-- ARGV: cursor.
-- Reply: { next cursor or nil, jobs forgotten }.
local placed = call('ZCARD', DUE) + call('ZCARD', DEAD)
for _, lane in ipairs(LANES) do placed = placed + call('XLEN', STREAMS[lane]) end
if call('HLEN', JOBS) <= placed then return { false, 0 } end

local scan, forgotten = call('HSCAN', JOBS, ARGV[1], 'COUNT', '200'), 0
for i = 1, #scan[2], 2 do
  local id, record = scan[2][i], read_record(scan[2][i + 1])
  local gone
  if record.entry then
    gone = STREAMS[record.lane] and not fields_of(record.lane, record.entry)
    if gone then call('XACK', STREAMS[record.lane], GROUP, record.entry) end
  else
    local set = ({ scheduled = DUE, dead = DEAD })[record.state]
    gone = set and not call('ZSCORE', set, id)
  end
  if gone then forgotten = forgotten + call('HDEL', JOBS, id) end
end
return { scan[1] ~= '0' and scan[1], forgotten }
