-- Ends jobs that succeeded and hold a gate or a unique key, and frees those.
-- ARGV: consumer, lane, the jobs' entries, their ids in the same order.
-- Reply: the ids that the caller no longer owned.
local consumer, lane, count = ARGV[1], ARGV[2], (#ARGV - 2) / 2
local records = call('HMGET', JOBS, unpack(ARGV, 3 + count))

local entries, ids, keys, lost = {}, {}, {}, {}
for i = 1, count do
  local entry, id, record = ARGV[2 + i], ARGV[2 + count + i], records[i] and read_record(records[i])
  if is_at(record, lane, entry) and holder_of(lane, entry) == consumer and not keys[id] then
    entries[#entries + 1], ids[#ids + 1], keys[id] = entry, id, record
  else
    lost[#lost + 1] = id
  end
end
if #ids == 0 then return lost end

call('XACK', STREAMS[lane], GROUP, unpack(entries))
call('XDEL', STREAMS[lane], unpack(entries))
call('HDEL', JOBS, unpack(ids))
add_to_total('done', #ids)
for _, id in ipairs(ids) do free_keys(id, keys[id], true) end
return lost
