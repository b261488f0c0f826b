-- Notes that a subscriber has a message and all before it.
-- ARGV: its name, the message's entry and number.
-- Reply: 0 if it is not subscribed, else 1.
allow_at_maxmemory()
local subscriber = live_subscriber(ARGV[1])
if not subscriber then return 0 end
save_subscriber(subscriber, ARGV[2], tonumber(ARGV[3]))
look_after_topic()
return 1
