-- Lists a queue or a topic in the catalogue.
-- KEYS: the catalogue's set of those, and the key that is there while somebody follows every queue. ARGV: the name.
-- Reply: for how many more milliseconds that key is there, or a negative number.

-- A removal first, so that a worker can start at maxmemory.
redis.call('SREM', KEYS[1], '')
redis.call('SADD', KEYS[1], ARGV[1])
return redis.call('PTTL', KEYS[2])
