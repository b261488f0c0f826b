-- Finds entries for the given handlers that other consumers have read and may not have adopted. It writes nothing.
-- ARGV: consumer, the last entry of `ready` that matters, the handlers' names.
-- Reply: streams and their entries, shaped as a read gives them.
local consumer, found, wanted = ARGV[1], {}, {}
for i = 3, #ARGV do wanted[ARGV[i]] = true end

local function lacks_its_gate(entry, fields)
  local job = job_in(entry, fields)
  if job then return not job.gate and wanted[name_of(job)] end
  return wanted[by_name(fields).job or '']
end

for _, lane in ipairs({ 'front', 'ready' }) do
  local entries = {}
  for _, pending in ipairs(call('XPENDING', STREAMS[lane], GROUP, '-', lane == 'ready' and ARGV[2] or '+', '4096')) do
    local fields = pending[2] ~= consumer and not spent() and fields_of(lane, pending[1])
    if fields and lacks_its_gate(pending[1], fields) then entries[#entries + 1] = { pending[1], fields } end
  end
  found[#found + 1] = { STREAMS[lane], entries }
end
return found
