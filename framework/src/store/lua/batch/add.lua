-- Counts some members and posts them to their queues in one step, once however often it is sent.
-- ARGV: sender, call number, batch, 'member' if one of its members adds them or '';
--       then for each job: queue, 'in' or 'at', milliseconds, envelope.
-- Reply: the position of the last, or why they were refused: 'missing', 'closed', 'cancelled' or 'finished'.
local sender, number, id, is_member = ARGV[1], ARGV[2], ARGV[3], ARGV[4] == 'member'

local resent = reply_to_confirm_again(sender, number)
if resent then return resent end

local batch = load_batch(id)
if not batch then return 'missing' end
if batch.was_cancelled == 1 then return 'cancelled' end
if batch.state == 'finished' or batch.state == 'closed' and not is_member then return batch.state end

-- The first write grows, so that maxmemory refuses members as it does any enqueue.
call('HSETNX', META, 'format', digits(FORMAT))
local position
for i = 5, #ARGV, 4 do
  local listed = ' ' .. ARGV[i] .. ' '
  if not string.find(batch.queues .. ' ', listed, 1, true) then batch.queues = batch.queues .. ' ' .. ARGV[i] end
  position = post_job(unpack(ARGV, i, i + 3))
  batch.total, batch.added = batch.total + 1, batch.added + (is_member and 0 or 1)
end
if batch.state == 'open' then call('ZADD', OPEN, digits(now()), id) end
save_batch(batch)
keep_receipt(sender, number, position)
return position
