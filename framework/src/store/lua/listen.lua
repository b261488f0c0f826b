-- Has a queue publish its events for a while.
-- ARGV: for how many milliseconds, and 'open' if a queue that does not exist is to be created.
if ARGV[2] == 'open' then require_open() end
if not stored_format then return end

allow_at_maxmemory()
if not is_listened() then wake('control') end
call('HSET', META, 'listened_until', digits(real_now() + ARGV[1]))
