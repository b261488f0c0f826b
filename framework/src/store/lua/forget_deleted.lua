-- Forgets some of the jobs whose entry was deleted by hand, and frees their keys. It scans only while the
-- counts disagree.
-- ARGV: cursor.
-- Reply: { next cursor or nil, jobs forgotten }.
if call('HLEN', JOBS) <= backlog() + call('ZCARD', DEAD) then return { false, 0 } end

local scan, forgotten = call('HSCAN', JOBS, ARGV[1], 'COUNT', '200'), 0
for i = 1, #scan[2], 2 do
  -- Read again, since freeing a gate may have moved this job.
  local id = scan[2][i]
  local record = look_up(id)
  if record and is_gone(id, record) then
    erase(id, record)
    forgotten = forgotten + 1
  end
end
return { scan[1] ~= '0' and scan[1], forgotten }
