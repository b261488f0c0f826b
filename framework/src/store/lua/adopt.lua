-- Replaces foreign entries with jobs. They keep their turn by going to the front.
-- ARGV: for each entry: lane, entry, SHA-1 of its fields, envelope, a spare id,
--       due time or '', failure if it is malformed or ''.
allow_at_maxmemory()
for i = 1, #ARGV, 7 do
  local lane, entry, digest, envelope, spare_id, due, malformed = unpack(ARGV, i, i + 6)
  local fields = fields_of(lane, entry)
  if fields and redis.sha1hex(table.concat(fields, '\0')) == digest then
    local job = unseal(envelope)
    -- The id comes from the entry's, which a producer can repeat once the stream has been deleted.
    if call('HEXISTS', JOBS, job.id) == 1 then job = unseal(spare_id .. string.sub(envelope, ID_LENGTH + 1)) end
    remove_entry(lane, entry)
    if malformed ~= '' then
      add_error(job, malformed)
      bury(job)
    else
      admit(job, tonumber(due) or math.min(entry_time(entry), now()), 'front')
    end
  end
end
