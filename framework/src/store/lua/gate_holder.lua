-- One step of the search for a job that is through a gate, which only counts them. It writes nothing.
-- ARGV: gate, and a cursor or ''. The first step tries the running jobs, where the holder most often is.
-- Reply: { id or nil, next cursor or nil }.
local gate, cursor = ARGV[1], ARGV[2]

if cursor == '' then
  for _, lane in ipairs(LANES) do
    for _, pending in ipairs(group_call('XPENDING', STREAMS[lane], GROUP, '-', '+', '500')) do
      local fields = not spent() and fields_of(lane, pending[1])
      local job = fields and job_in(pending[1], fields)
      if job and job.gate == gate then return { job.id, false } end
    end
  end
  return { false, '0' }
end

local scan = call('HSCAN', JOBS, cursor, 'COUNT', '500')
for i = 1, #scan[2], 2 do
  local text = scan[2][i + 1]
  if string.find(text, gate, 1, true) and gate_held(read_record(text)) == gate then return { scan[2][i], false } end
end
return { false, scan[1] ~= '0' and scan[1] }
