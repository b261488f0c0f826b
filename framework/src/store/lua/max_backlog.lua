-- Sets or clears the most unfinished jobs that enqueues may bring a queue to, or messages a topic.
-- ARGV: the limit, or nothing.
require_open()
-- A removal first, since maxmemory is when an operator wants this most.
call('HDEL', META, 'max_backlog')
if ARGV[1] then call('HSET', META, 'max_backlog', ARGV[1]) end
