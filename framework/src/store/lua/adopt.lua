-- Replaces entries that are foreign, or lack their handler's limits, with jobs that have an id and those limits.
-- They keep their turn by going to the front. Such an entry has not run, so anybody may do this.
-- ARGV: for each entry: lane, entry, SHA-1 of its fields, envelope, a spare id,
--       due time or '', failure if it is malformed or ''.
allow_at_maxmemory()
for i = 1, #ARGV, 7 do
  local lane, entry, digest, envelope, spare_id, due, malformed = unpack(ARGV, i, i + 6)
  local fields = fields_of(lane, entry)
  if fields and redis.sha1hex(table.concat(fields, '\0')) == digest then
    local job = unseal(envelope)
    local record = look_up(job.id)
    if record and not is_at(record, lane, entry) then
      -- The id comes from the entry's, which a producer can repeat once the stream has been deleted.
      job, record = unseal(spare_id .. string.sub(envelope, ID_LENGTH + 1)), nil
    end
    remove_entry(lane, entry)
    if record then call('HDEL', JOBS, job.id) end
    local is_through = record and record.gate
    if is_through then set_number(job, 'keeps_gate', 1) end

    if malformed ~= '' then
      add_error(job, malformed)
      bury(job)
    elseif admit(job, tonumber(due) or math.min(entry_time(entry), now()), 'front') and is_through then
      free_gate(job.gate)
    end
  end
end
