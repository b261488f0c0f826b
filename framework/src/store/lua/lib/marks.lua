-- Makes a delivery happen once. A source delivers in order and without gaps, so it is enough to know its last
-- position. A source that starts again from lower positions does so under another `life`.
local function read_mark(source, life)
  local stored_life, position = string.match(call('HGET', META, 'from:' .. source) or '', '^(%w*) (.*)$')
  return stored_life == life and position or '0-0'
end

-- It is written for a resend too, so that WAIT has something to confirm.
local function write_mark(source, life, position)
  call('HSET', META, 'from:' .. source, life .. ' ' .. position)
end
