-- uses: leases
-- Finds a record by id. IDS sorts tickets by their id, which for a run is its highest. The ids of a run differ only in
-- their last six digits, and its `from` is those of the lowest.

local SHARED = 30

local function isHeld(run, position)
  for _, name in ipairs(read('ZRANGE', LEASES, '0', '-1')) do
    if string.find(read('HGET', DATA, 'lease:' .. name), run.ticket, 1, true) then
      local lease = loadLease(name)
      for slot, ticket in contentsOf(lease) do
        if ticket == run.ticket then return has(lease.masks[slot], position) end
      end
    end
  end
end

-- Returns { entry, position, where, score }. If that takes another call, returns nil and the ticket to go on `after`.
local function findById(id, after, includeHeld)
  local ending, work = tonumber(string.sub(id, SHARED + 1), 16), 0
  local stop = '(' .. string.sub(id, 1, SHARED) .. '~'
  local tickets = read('ZRANGEBYLEX', IDS, after ~= '' and '(' .. after or '[' .. id, stop, 'LIMIT', '0', '200')
  for _, ticket in ipairs(tickets) do
    local entry = parse(ticket)
    local isRun = entry.from ~= ''
    if isRun and tonumber(entry.from, 16) <= ending or entry.id == id then
      local where, score = locate(entry)
      for position = 1, (includeHeld or where ~= 'held') and entry.count or 0 do
        local matches = not isRun or string.sub(recordsOf(entry)[position], 1, #id) == id
        if matches and (where ~= 'held' or entry.count == 1 or isHeld(entry, position)) then
          return { entry = entry, position = position, where = where, score = score }
        end
      end
      work = work + entry.size
      if work > MOST_BYTES then return nil, ticket end
    end
  end
  return nil, tickets[200]
end

-- Takes a found record from where it waits, and out of the indexes. The others of its run stay as they are.
local function extract(found)
  local entry = found.entry
  withdraw(entry, found.where)
  if entry.count > 1 then carve(entry, found.score, bit.bnot(bit.lshift(1, found.position - 1)), entry.count) end
  unindex(entry)
end

-- Ends a call. The client calls again, with `after`, for as long as it gets one.
local function reply(answer, after)
  commit()
  return { after or false, answer or false }
end
