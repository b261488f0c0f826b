local owners_woken = false

-- Gives 'ok', or 'told' for a running job, which is only marked. Its owner, or recovery, ends it.
local function cancel(id, record)
  if record.entry and not record.foreign and holder_of(record.lane, record.entry) then
    record.cancelled = true
    write_record(id, record)
    if not owners_woken then wake('cancel') end
    owners_woken = true
    return 'told'
  end
  local fields = record.entry and fields_of(record.lane, record.entry)
  end_as_cancelled(id, record, fields and job_in(record.entry, fields) or record.envelope and unseal(record.envelope))
  return 'ok'
end

-- Cancels some of the members of a batch whose ids come after `last`, and has a promoter go on from there.
local function cancel_members(batch, last)
  local members = call('ZRANGEBYLEX', MEMBERS, '(' .. batch .. last, '(' .. batch .. '~', 'LIMIT', '0', '128')
  for i, member in ipairs(members) do
    local id = string.sub(member, -ID_LENGTH)
    local record = look_up(id)
    if record then cancel(id, record) else leave_batch(id, batch, 'cancelled') end
    if i == 128 or spent() then return review_at('cancel\t' .. batch .. '\t' .. id, now()) end
  end
end
