-- Deletes a job that is not running.
-- ARGV: sender, id; then, for a foreign job that is not adopted yet, its entry and the SHA-1 of its fields.
-- Reply: 'ok', 'missing' or 'running'.
local sender, id, foreign_entry, digest = ARGV[1], ARGV[2], ARGV[3], ARGV[4]
if earlier_reply(sender, '1') then return 'ok' end

local function find_foreign()
  for _, lane in ipairs(LANES) do
    local fields = fields_of(lane, foreign_entry)
    if fields and redis.sha1hex(table.concat(fields, '\0')) == digest then
      return { lane = lane, entry = foreign_entry }
    end
  end
end

local record = look_up(id) or foreign_entry and find_foreign()
if not record then return 'missing' end
if record.entry and holder_of(record.lane, record.entry) then return 'running' end
erase(id, record)
keep_receipt(sender, '1', '')
return 'ok'
