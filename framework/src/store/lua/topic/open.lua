-- Creates a topic, and the subscribers that it lacks. A new one starts at the oldest message.
-- ARGV: for each subscriber: for how many milliseconds it may be silent or 0, and its names with tabs between
--       them: the present one, then former ones.
-- Reply: the name under which each is subscribed.
allow_at_maxmemory()
call('HSETNX', META, 'format', digits(FORMAT))

local names = {}
for i = 1, #ARGV, 2 do
  local subscriber
  for name in string.gmatch(ARGV[i + 1], '[^\t]+') do subscriber = subscriber or live_subscriber(name) end
  subscriber = subscriber or { name = string.match(ARGV[i + 1], '^[^\t]+'), position = '0-0', number = trimmed_so_far() }
  subscriber.expiry = tonumber(ARGV[i])
  if string.sub(subscriber.name, 1, 4) == 'job:' then create_group(MESSAGES, subscriber.name, subscriber.position) end
  save_subscriber(subscriber)
  names[#names + 1] = subscriber.name
end
return names
