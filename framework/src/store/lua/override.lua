-- Sets or clears an operator's limit, and has the lines that it covers reviewed.
-- ARGV: sender, `KIND:SCOPE` or `KIND:SCOPE:KEY`, the limit or ''.
-- Reply: '1' if there was an override before, else '0'.
local sender, name, limit = unpack(ARGV)
require_open()
local resent = earlier_reply(sender, '1')
if resent then return resent end

local existed = digits(call('HDEL', OVERRIDES, name))
if limit ~= '' then call('HSET', OVERRIDES, name, limit) end
call('HSET', META, 'overrides_version', sender)
-- A scope can have any number of lines, so promoters walk them in steps, whatever becomes of the caller.
review_at(string.find(name, ':.*:') and name or 'walk\t' .. name .. '\t' .. name .. ':', now())
wake('control')
keep_receipt(sender, '1', existed)
return existed
