-- Counts some of the members of batches as cancelled, before their queue is removed with its jobs.
-- Reply: 1 if there may be more, else 0.
local members = call('ZRANGE', MEMBERS, '0', '255')
for _, member in ipairs(members) do
  leave_batch(string.sub(member, -ID_LENGTH), string.sub(member, 1, ID_LENGTH), 'cancelled')
end
return #members > 0 and 1 or 0
