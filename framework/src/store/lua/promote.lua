-- Sends some of the jobs that are due to their gate or their stream, earliest first.
-- Reply: microseconds until the next is due, or nil if none is scheduled.
local due = call('ZRANGE', DUE, '-inf', digits(now()), 'BYSCORE', 'LIMIT', '0', '256')

if #due > 0 then
  allow_at_maxmemory()
  local moved = 0
  for _, id in ipairs(due) do
    local record = look_up(id)
    local job = record and record.state == 'scheduled' and unseal(record.envelope)
    if job then fall_due(job, 'ready') end
    moved = moved + 1
    if spent() then break end
  end
  call('ZREMRANGEBYRANK', DUE, '0', digits(moved - 1))
end
return micros_until_due()
