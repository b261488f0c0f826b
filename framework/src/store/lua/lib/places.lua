-- Whether a job is missing from the place that its record names.
local function is_gone(id, record)
  if record.entry then return STREAMS[record.lane] and not fields_of(record.lane, record.entry) end
  if record.state == 'waiting' then
    local job = unseal(record.envelope)
    return job and not call('ZSCORE', WAITING, place_in_line(line_of(job), record.turn, id))
  end
  local set = ({ scheduled = DUE, dead = DEAD })[record.state]
  return set and not call('ZSCORE', set, id)
end

-- The gate that a job is through, if any.
local function gate_held(record)
  if record.entry then return record.gate end
  local job = string.find(record.envelope, '\nkeeps_gate ', 1, true) and unseal(record.envelope)
  return job and get_number(job, 'keeps_gate') and job.gate
end
