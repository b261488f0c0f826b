-- Ends jobs that succeeded. An entry never changes hands, so the index alone shows that the caller owns one.
-- ARGV: lane, the jobs' ids, their entries in the same order.
-- Reply: the ids that the caller no longer owned.
local lane, count = ARGV[1], (#ARGV - 1) / 2
local records = call('HMGET', JOBS, unpack(ARGV, 2, count + 1))

local ids, entries, lost = {}, {}, {}
for i = 1, count do
  local id, entry = ARGV[i + 1], ARGV[count + i + 1]
  if records[i] == location(lane, entry) then
    ids[#ids + 1], entries[#entries + 1] = id, entry
  else
    lost[#lost + 1] = id
  end
end

if #ids > 0 then
  call('XACK', STREAMS[lane], GROUP, unpack(entries))
  call('XDEL', STREAMS[lane], unpack(entries))
  call('HDEL', JOBS, unpack(ids))
  add_to_total('done', #ids)
end
return lost
