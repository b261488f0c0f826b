-- Makes a resent call harmless. A sender has one call in flight, and numbers its calls.
-- Far longer than any client resends.
local RECEIPT_MS = 10 * 60 * 1000

local function already_done(sender, number)
  return (tonumber(call('HGET', RECEIPTS, sender)) or 0) >= tonumber(number)
end

local function keep_receipt(sender, number)
  call('HSET', RECEIPTS, sender, number)
  call('ZADD', RECEIPT_TIMES, digits(now() + RECEIPT_MS), sender)
end
