-- Adds a batch of jobs, once however often it is sent. Its first write grows, so maxmemory refuses it whole.
-- ARGV: sender, call number, how many jobs are plain and ready now, their envelopes;
--       then for each other job: 'in' or 'at', milliseconds, envelope.
-- Reply: for each duplicate, its id and that of the first job, with nothing between them.
local sender, number, last_ready = ARGV[1], ARGV[2], 3 + ARGV[3]

check_format(call('HGET', META, 'format'))
local resent = earlier_reply(sender, number)
if resent then return resent end

local ready, index, size, sub = STREAMS.ready, {}, 0, string.sub
for i = 4, last_ready do
  local envelope = ARGV[i]
  index[size + 1] = sub(envelope, 1, ID_LENGTH)
  index[size + 2] = call('XADD', ready, '*', 'envelope', envelope)
  size = size + 2
end
if size > 0 then call('HSET', JOBS, unpack(index)) end

local duplicates = {}
for i = last_ready + 1, #ARGV, 3 do
  local job, ms = unseal(ARGV[i + 2]), tonumber(ARGV[i + 1])
  local first = admit(job, ARGV[i] == 'at' and ms or ms == 0 and now() or after(ms), 'ready')
  if first then duplicates[#duplicates + 1] = job.id .. first end
end
local reply = table.concat(duplicates)
keep_receipt(sender, number, reply)
return reply
