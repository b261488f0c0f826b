-- Removes old receipts, and finished batches whose time is up.
-- Reply: 1 if there may be more to remove, else 0.
local BATCH = 200

local ids = call('ZRANGE', EXPIRIES, '-inf', digits(now()), 'BYSCORE', 'LIMIT', '0', digits(BATCH))
for _, id in ipairs(ids) do forget_batch(id) end
return math.max(#ids, forget_expired(RECEIPTS, RECEIPT_TIMES, BATCH)) == BATCH and 1 or 0
