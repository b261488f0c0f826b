-- Lists a queue in the catalogue.
-- KEYS: the catalogue's set of queues. ARGV: the queue's name.

-- A removal first, so that a worker can start at maxmemory.
redis.call('SREM', KEYS[1], '')
redis.call('SADD', KEYS[1], ARGV[1])
