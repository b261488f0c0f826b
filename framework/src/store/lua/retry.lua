-- Makes a scheduled or dead job due now. A dead one gets its attempts, crashes and unique key back.
-- ARGV: sender, id.
-- Reply: 'ok', 'missing', the state that does not allow it, or the id of the job that has its unique key.
local sender, id = ARGV[1], ARGV[2]
if earlier_reply(sender, '1') then return 'ok' end

local record = look_up(id)
if not record then return 'missing' end
if record.entry then return holder_of(record.lane, record.entry) and 'running' or 'ready' end
if record.state == 'waiting' then return record.state end

allow_at_maxmemory()
local job = unseal(record.envelope)
if record.state == 'dead' then
  local other = job.unique and take_unique(job)
  if other then return other end
  for _, field in ipairs({ 'attempts', 'crashes', 'unhandled_since' }) do unset(job, field) end
end
call('ZREM', record.state == 'dead' and DEAD or DUE, id)
fall_due(job, 'ready')
keep_receipt(sender, '1', '')
return 'ok'
