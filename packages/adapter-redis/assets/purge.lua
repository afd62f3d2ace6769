#!lua flags=allow-oom
-- uses: leases
-- Deletes ready and delayed entries.
-- ARGV: 'purge', which lets it clear a queue that has lost its DATA; then the last ticket that was looked at
-- and the last to look at, both '' at first.
-- Returns the number of records deleted and, unless that was all, the ARGV for the next call.

local after, last = ARGV[2], ARGV[3]

-- The quick way, when little is held: unlink every key, and write the held entries again.
local function rebuild()
  if held == 0 then write('UNLINK', LEASES) end
  if held > 2 * MOST_ENTRIES then return false end
  local fields, entries, bytes, slots = {}, {}, 0, 0
  for _, name in ipairs(read('ZRANGE', LEASES, '0', '-1')) do
    local lease = loadLease(name)
    slots = slots + #lease.masks
    if slots > 10 * MOST_ENTRIES then return false end
    fields['lease:' .. name], fields['held:' .. name] = true, true
    for slot, ticket in contentsOf(lease) do
      if lease.masks[slot] ~= 0 then
        local entry = parse(ticket)
        entries[#entries + 1], fields[entry.number], bytes = entry, true, bytes + entry.size
      end
    end
  end
  if bytes > MOST_BYTES then return false end
  for field in pairs(fields) do fields[field] = read('HGET', DATA, field) end
  for key in pairs(unsent) do flush(key) end
  redis.call('UNLINK', DATA, READY, IDS, DELAYED, LINES)
  for field, value in pairs(fields) do
    if value then write('HSET', DATA, field, value) end
  end
  for _, entry in ipairs(entries) do index(entry) end
  total, storedState = held, nil
  return true
end

local function deleteSome()
  if last == '' then last = read('ZRANGE', IDS, '-1', '-1')[1] end
  local tickets = read('ZRANGEBYLEX', IDS, '(' .. after, '[' .. last, 'LIMIT', '0', MOST_ENTRIES)
  local entries, freedLines = {}, {}
  -- All are located before any is deleted, since a parked entry that has become first looks like a held one.
  for _, ticket in ipairs(tickets) do
    local entry = parse(ticket)
    entry.where = locate(entry)
    if entry.where ~= 'held' then
      entries[#entries + 1] = entry
      if entry.turn ~= '' and entry.where ~= 'parked' and frontOf(entry.line, '1') == ticket then
        freedLines[#freedLines + 1] = entry.line
      end
    end
  end
  for _, entry in ipairs(entries) do
    withdraw(entry, entry.where)
    erase(entry)
    total = total - entry.count
  end
  advance(freedLines)
  return tickets[MOST_ENTRIES]
end

local allTakenBack = takeBackLapsed()
local totalBefore = total
if allTakenBack then after = not rebuild() and deleteSome() end
commit()
return { totalBefore - total, after and { 'purge', after, last } or false }
