-- uses: runs
-- A lease holds all the entries of one claim. LEASES has its deadline, and DATA has two fields for it:
--   lease:<name>   each entry's ticket and its origin, a line each; written once
--   held:<name>    in MessagePack, the number of records still held, then each entry's mask of them
-- An origin is the entry's score in READY, or 'delayed', or 'unjoined' if it was also not yet in its group.

local function loadLease(name)
  local packed = read('HGET', DATA, 'held:' .. name)
  if not packed then return nil end
  local count, masks = cmsgpack.unpack(packed)
  return { name = name, count = count, masks = masks }
end

local function saveLease(lease)
  if lease.count > 0 then
    write('HSET', DATA, 'held:' .. lease.name, cmsgpack.pack(lease.count, lease.masks))
  else
    write('HDEL', DATA, 'held:' .. lease.name, 'lease:' .. lease.name)
    write('ZREM', LEASES, lease.name)
  end
end

-- Iterates over a lease's entries: their slot in it, their ticket and their origin.
local function contentsOf(lease)
  local nextPair, slot = string.gmatch(read('HGET', DATA, 'lease:' .. lease.name), '([^\n]+)\n([^\n]+)'), 0
  return function()
    local ticket, origin = nextPair()
    slot = slot + 1
    if ticket then return slot, ticket, origin end
  end
end

-- Ends the hold on the masked records of one entry. Returns those that were still held, and their number.
local function letGo(lease, slot, mask)
  mask = bit.band(lease.masks[slot], mask)
  local count = countOf(mask)
  lease.masks[slot], lease.count, held = bit.bxor(lease.masks[slot], mask), lease.count - count, held - count
  return mask, count
end

-- A returning entry gives way to a newer one of its key, which is then due at the earlier of their times.
local function givesWay(entry, due)
  if not isKeyed(entry) then return false end
  local _, ticket = frontOf(entry.line, '2')
  if not ticket then return false end
  local newer = parse(ticket)
  erase(entry)
  total = total - 1
  withdraw(newer, 'delayed')
  unindex(newer)
  newer.due = math.min(newer.due, due)
  enqueue(newer)
  return true
end

-- Returns records that were let go to where they were claimed from, with `lapses` more lapses.
local function giveBack(lease, slot, entry, origin, mask, lapses)
  if givesWay(entry, entry.due) then return end
  entry.lapses = entry.lapses + lapses
  if mask ~= maskOfFirst(entry.count) then
    carve(entry, origin, mask, entry.count)
    if lease.masks[slot] == 0 then erase(entry) end
    return
  end
  local leavesGroup = origin == 'unjoined' and entry.due + 0 > now
  if lapses > 0 or leavesGroup then
    unindex(entry)
    if leavesGroup then entry.turn = '' end
    index(entry)
  end
  if leavesGroup then advance({ entry.line }) end
  if tonumber(origin) then write('ZADD', READY, origin, entry.ticket) else delay(entry, entry.due) end
  news = true
end

-- Gives back what a lease holds, apart from the masks in `kept`, with `lapses` more lapses. Returns the work done.
local function takeBack(lease, kept, lapses)
  local work = 1
  for slot, ticket, origin in contentsOf(lease) do
    local mask, count = letGo(lease, slot, bit.bnot(kept[slot] or 0))
    if count > 0 then
      local entry = parse(ticket)
      giveBack(lease, slot, entry, origin, mask, lapses)
      work = work + (entry.records and entry.count or 1)
    end
  end
  saveLease(lease)
  return work + #lease.masks / 10
end

-- Takes back the entries of leases that ran out. False if there were too many for one call.
local function takeBackLapsed()
  if held == 0 then return true end
  local work = 0
  for _, name in ipairs(read('ZRANGEBYSCORE', LEASES, '-inf', string.format('%d', now), 'LIMIT', '0', '1000')) do
    if work >= MOST_ENTRIES then return false end
    work = work + 1 + takeBack(loadLease(name), {}, 1)
  end
  return true
end
