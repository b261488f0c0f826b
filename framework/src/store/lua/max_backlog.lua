-- Sets or clears the most unfinished jobs that enqueues may bring a queue to.
-- ARGV: the limit, or nothing.
check_format(call('HGET', META, 'format'))
-- A removal first, since maxmemory is when an operator wants this most.
call('HDEL', META, 'max_backlog')
if ARGV[1] then call('HSET', META, 'max_backlog', ARGV[1]) end
