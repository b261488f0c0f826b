-- Adds a batch of jobs, once however often it is sent. Its first write grows, so maxmemory refuses it whole.
-- ARGV: sender, call number, how many jobs are ready now, their envelopes;
--       then for each other job: 'in' or 'at', milliseconds, envelope.
local sender, number, last_ready = ARGV[1], ARGV[2], 3 + ARGV[3]

check_format(call('HGET', META, 'format'))
if already_done(sender, number) then return end

local ready, index, size, sub = STREAMS.ready, {}, 0, string.sub
for i = 4, last_ready do
  local envelope = ARGV[i]
  index[size + 1] = sub(envelope, 1, ID_LENGTH)
  index[size + 2] = call('XADD', ready, '*', 'envelope', envelope)
  size = size + 2
end
if size > 0 then call('HSET', JOBS, unpack(index)) end

for i = last_ready + 1, #ARGV, 3 do
  local ms = tonumber(ARGV[i + 1])
  admit(unseal(ARGV[i + 2]), ARGV[i] == 'in' and after(ms) or ms, 'ready')
end
keep_receipt(sender, number)
