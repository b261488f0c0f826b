-- Counts the members that have ended in one queue, once however often it is sent.
-- ARGV: that queue; then for each member, in order: position, the count that it adds to, batch.
-- Reply: if that finished a batch, the position up to which to forward.
local source = ARGV[1]
local mark, batches = read_mark(source, ''), {}

allow_at_maxmemory()
for i = 2, #ARGV, 3 do
  local position, count, id = unpack(ARGV, i, i + 2)
  if is_later(position, mark) then
    local batch = batches[id] or load_batch(id)
    -- A failover that lost an ack makes a member end twice, which must not change what the callback was told.
    if batch and batch.state ~= 'finished' then batches[id], batch[count] = batch, batch[count] + 1 end
    mark = position
  end
end
write_mark(source, '', mark)

local any_finished = false
for _, batch in pairs(batches) do
  save_batch(batch)
  any_finished = any_finished or batch.state == 'finished'
end
return any_finished and last_position()
