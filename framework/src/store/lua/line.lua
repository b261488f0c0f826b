-- Says where a job stands in its line. It writes nothing.
-- ARGV: id.
-- Reply: { now, and for a job that waits: { line, jobs ahead, the limit in force, whether an operator set that,
--          when the line is next looked at or nil } }.
local record = look_up(ARGV[1])
local job = record and record.state == 'waiting' and unseal(record.envelope)
if not job then return { now(), false } end

local line = line_of(job)
local ahead = call('ZLEXCOUNT', WAITING, '[' .. line .. '\t', '(' .. place_in_line(line, record.turn, job.id))
local override, declared
if line == job.rate then
  override, declared = override_of(line), string.match(call('HGET', RATES, line) or '', '^%d+ %d+')
else
  override, declared = gate_override(line), find_line(job.head, 'limit')
  override = override and digits(override)
end
return { now(), { line, ahead, override or declared or '', override and 1 or 0, tonumber(call('ZSCORE', LINES_DUE, line)) or false } }
