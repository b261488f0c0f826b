-- Creates a batch, unless its key has one.
-- ARGV: id, key, for how many milliseconds it is kept once it has finished;
--       and if it has a callback: queue, 'in' or 'at', milliseconds, envelope.
-- Reply: { id, record }.
local id, key, keep = unpack(ARGV)

local existing, record = load_batch(call('HGET', IDS, key))
if existing then
  write_something_to_wait_for()
  return { existing.id, record }
end

call('HSETNX', META, 'format', digits(FORMAT))
call('HSET', IDS, key, id)
call('ZADD', ORDER, '0', id)
call('ZADD', OPEN, digits(now()), id)
if ARGV[4] then call('HSET', RECORDS, id .. ' callback', table.concat(ARGV, ' ', 4)) end
local batch = { id = id, key = key, queues = '', later_words = {} }
for _, field in ipairs(FIELDS) do batch[field] = 0 end
batch.state, batch.keep = 'open', tonumber(keep)
return { id, save_batch(batch) }
