-- Makes a resent call harmless. A sender has one call in flight, and numbers its calls.
-- Far longer than any client resends.
local RECEIPT_MS = 10 * 60 * 1000

-- The reply that the call was given, if it has been made before.
local function earlier_reply(sender, number)
  local last, reply = string.match(call('HGET', RECEIPTS, sender) or '0 ', '^(%d+) (.*)$')
  return tonumber(last) >= tonumber(number) and reply
end

local function keep_receipt(sender, number, reply)
  call('HSET', RECEIPTS, sender, number .. ' ' .. reply)
  call('ZADD', RECEIPT_TIMES, digits(now() + RECEIPT_MS), sender)
end
