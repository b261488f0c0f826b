-- Acknowledges the messages that a handler now has as jobs, and reads its next ones.
-- ARGV: as for `relay.lua`, with the subscriber for the group.
-- Reply: see `take_entries`, or nil if the handler is not subscribed.
local subscriber = load_subscriber(ARGV[1])
if not subscriber then return false end

allow_at_maxmemory()
create_group(MESSAGES, subscriber.name, subscriber.position)
local life = life_of(MESSAGES, subscriber.name)
local acknowledged = life == ARGV[3] and ARGV[4] and call('XACK', MESSAGES, subscriber.name, unpack(ARGV, 4)) or 0
save_subscriber(subscriber, acknowledged > 0 and ARGV[#ARGV], subscriber.number + acknowledged)
look_after_topic()
return take_entries(MESSAGES, subscriber.name, life or ARGV[2])
