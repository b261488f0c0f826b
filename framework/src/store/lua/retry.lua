-- Makes a scheduled or dead job ready now. A dead one gets its attempts and crashes back.
-- ARGV: sender, id.
-- Reply: 'ok', 'missing', or the state that does not allow it.
local sender, id = ARGV[1], ARGV[2]
if already_done(sender, '1') then return 'ok' end

local record = look_up(id)
if not record then return 'missing' end
if record.entry then return holder_of(record.lane, record.entry) and 'running' or 'ready' end

local job = unseal(record.envelope)
if record.state == 'dead' then
  call('ZREM', DEAD, id)
  for _, field in ipairs({ 'attempts', 'crashes', 'unhandled_since' }) do unset(job, field) end
else
  call('ZREM', DUE, id)
end
make_ready(job, 'ready')
keep_receipt(sender, '1')
return 'ok'
