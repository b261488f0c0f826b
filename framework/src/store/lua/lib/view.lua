-- Describes a job to `store/inspect.rs`: { state, time or entry id, holder, fields, progress }.

local function progress_of(envelope)
  return call('HGET', NOTES, string.sub(envelope, 1, ID_LENGTH))
end

local function view_entry(entry, fields, holder)
  for _, field in ipairs(fields) do spend(#field) end
  return { holder and 'running' or 'ready', entry, holder or false, fields, progress_of(fields[2]) }
end

local function view_record(id, record)
  spend(#record.envelope)
  local time = call('ZSCORE', record.state == 'dead' and DEAD or DUE, id)
  return { record.state, digits(tonumber(time) or 0), false, { 'envelope', record.envelope }, progress_of(id) }
end
