-- Reads a stream through a group that has one consumer, which all processes share. Whoever reads gets what is
-- pending before anything new, so no forwarder can leave a gap. The consumer's name is the group's life.
local MOST_RELAYED = 128

local function life_of(stream, group)
  local consumer = call('XINFO', 'CONSUMERS', stream, group)[1]
  return consumer and by_name(consumer).name
end

-- Gives { life, entries, and if there are none the stream's last entry }.
local function take_entries(stream, group, life)
  local entries, bytes = {}, 0
  local function read_from(cursor)
    repeat
      -- A few at a time, since each may be large.
      local read = call('XREADGROUP', 'GROUP', group, life, 'COUNT', '8', 'STREAMS', stream, cursor)
      local found = read and read[1][2] or {}
      for _, entry in ipairs(found) do
        -- An entry that its owner trimmed while it was pending has no fields.
        entries[#entries + 1] = { entry[1], entry[2] or {} }
        for _, field in ipairs(entry[2] or {}) do bytes = bytes + #field end
        if cursor ~= '>' then cursor = entry[1] end
      end
    until #found < 8 or #entries >= MOST_RELAYED or bytes >= 2 * 1024 * 1024
  end
  read_from('0')
  if #entries == 0 then read_from('>') end
  local last = #entries == 0 and call('XREVRANGE', stream, '+', '-', 'COUNT', '1')[1]
  return { life, entries, last and last[1] or '0-0' }
end
