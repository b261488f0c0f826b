-- Adds a batch of jobs, once however often it is sent. Its first write grows, so maxmemory refuses it whole.
-- ARGV: sender, call number; then for each job its envelope. Unless it is plain and ready now,
--       'in' or 'at' and milliseconds come before that.
-- Reply: for each duplicate, its id and that of the first job, with nothing between them.
local argv, sub, ready = ARGV, string.sub, STREAMS.ready
local sender, number = argv[1], argv[2]

check_format(call('HGET', META, 'format'))
local resent = earlier_reply(sender, number)
if resent then
  write_something_to_wait_for()
  return resent
end

local index, size, duplicates, i = {}, 0, {}, 3
while argv[i] do
  local word = argv[i]
  if word == 'in' or word == 'at' then
    -- Admitting may begin with a removal.
    if i == 3 then call('HSETNX', META, 'format', digits(FORMAT)) end
    local job, ms = unseal(argv[i + 2]), tonumber(argv[i + 1])
    local first = admit(job, word == 'at' and ms or ms == 0 and now() or after(ms), 'ready')
    if first then duplicates[#duplicates + 1] = job.id .. first end
    i = i + 3
  else
    index[size + 1], index[size + 2] = sub(word, 1, ID_LENGTH), call('XADD', ready, '*', 'envelope', word)
    size, i = size + 2, i + 1
  end
end
if size > 0 then call('HSET', JOBS, unpack(index)) end

local reply = table.concat(duplicates)
keep_receipt(sender, number, reply)
return reply
