#!lua flags=allow-oom
-- uses: leases
-- Reads a page of the records in one state.
-- ARGV: the state, max, maxBytes, then the three parts of the cursor, which are '' at first.
-- Returns the next cursor's parts, if there may be more, and each record's due time and text.

local state, wanted, bytesLeft = ARGV[1], ARGV[2] + 0, math.max(1, math.min(ARGV[3] + 0, MOST_BYTES))
local cursor, page = { ARGV[4], ARGV[5], ARGV[6] }, {}

-- Adds a record to the page, and says whether that filled it.
local function fills(entry, position)
  local text = recordsOf(entry)[position]
  page[#page + 1] = { entry.due + 0, text }
  wanted, bytesLeft = wanted - 1, bytesLeft - #text
  return wanted == 0 or bytesLeft <= 0
end

-- Ready records are listed in two passes: 'queue' over READY, then 'lines' for those that were parked when the listing
-- began. Such an entry has a place beyond the horizon if it has been admitted since.
local function listLines(after, horizon)
  local start = after == '' and '-' or '(' .. after .. '~'
  local members = read('ZRANGEBYLEX', LINES, start, '+', 'LIMIT', '0', MOST_ENTRIES)
  for _, member in ipairs(members) do
    after = string.sub(member, 1, string.find(member, ' ', 1, true) + 12)
    local entry = parse(string.sub(member, #after + 1))
    local where, score = locate(entry)
    local belongs = where == 'parked' or where == 'ready' and score % PLACES > horizon + 0
    if belongs and fills(entry, 1) then return { 'lines', after, horizon } end
  end
  return #members == MOST_ENTRIES and { 'lines', after, horizon }
end

-- With no horizon, nothing was parked.
local function listQueue(after, horizon)
  -- A run that began before the cursor may go on beyond it.
  local start = after ~= '' and read('ZREVRANGEBYSCORE', READY, after, '-inf', 'WITHSCORES', 'LIMIT', '0', '1')[2]
  local length = wanted + 1
  local members = read('ZRANGEBYSCORE', READY, start or '-inf', '+inf', 'WITHSCORES', 'LIMIT', '0', length)
  local last = tonumber(after) or -math.huge
  for at = 1, #members, 2 do
    local entry, score = parse(members[at]), members[at + 1] + 0
    local leftToLines = entry.line ~= '' and horizon ~= '' and score % PLACES > horizon + 0
    for position = math.max(1, last - score + 2), entry.count do
      last = score + position - 1
      if not leftToLines and fills(entry, position) then return { 'queue', digits[last], horizon } end
    end
  end
  if #members == 2 * length then return { 'queue', digits[last], horizon } end
  return horizon ~= '' and listLines('', horizon)
end

local function listReady(pass, after, horizon)
  if pass == 'lines' then return listLines(after, horizon) end
  if pass == '' and read('EXISTS', LINES) == 1 and read('ZCARD', READY) + read('ZCARD', DELAYED) + held < total then
    horizon = digits[lastNumber]
  end
  return listQueue(after, horizon)
end

local function listDelayed(_, due, number)
  local rank = read('ZCOUNT', DELAYED, '-inf', now)
  if due ~= '' and due + 0 > now then
    -- Any number of entries may share the cursor's time, so search among them by rank.
    local stop = redis.call('ZCOUNT', DELAYED, '-inf', due)
    rank = redis.call('ZCOUNT', DELAYED, '-inf', '(' .. due)
    while rank < stop do
      local middle = math.floor((rank + stop) / 2)
      local member = redis.call('ZRANGE', DELAYED, middle, middle)[1]
      if tonumber(string.sub(member, 1, 12), 16) > number + 0 then stop = middle else rank = middle + 1 end
    end
  end
  for _, member in ipairs(redis.call('ZRANGE', DELAYED, rank, rank + wanted - 1)) do
    local entry = parse(string.sub(member, 13))
    if fills(entry, 1) then return { 'delayed', entry.due, digits[tonumber(entry.number, 16)] } end
  end
end

-- Leases are listed by the number that begins their names, since renewals reorder their deadlines.
local function listActive(_, leaseNumber, after)
  local numbers, names = {}, {}
  leaseNumber, after = tonumber(leaseNumber) or 0, tonumber(after) or 0
  for _, name in ipairs(read('ZRANGE', LEASES, '0', '-1')) do
    local number = tonumber(string.sub(name, 1, 12), 16)
    if number >= leaseNumber then numbers[#numbers + 1], names[number] = number, name end
  end
  table.sort(numbers)
  local slots = 0
  for _, number in ipairs(numbers) do
    if slots > 10 * MOST_ENTRIES then return { 'active', digits[number], '0' } end
    local lease = loadLease(names[number])
    slots = slots + #lease.masks
    for slot, ticket in contentsOf(lease) do
      local entry = lease.masks[slot] ~= 0 and parse(ticket)
      for position = 1, entry and entry.count or 0 do
        local order = slot * 32 + position
        if (number > leaseNumber or order > after) and has(lease.masks[slot], position) and fills(entry, position) then
          return { 'active', digits[number], digits[order] }
        end
      end
    end
  end
end

local caughtUp = takeBackLapsed()
if caughtUp and state == 'ready' then caughtUp = (promoteDue() or math.huge) > now or cursor[1] ~= '' end
if not caughtUp then
  commit()
  return 'again'
end

local nextCursor = ({ ready = listReady, delayed = listDelayed, active = listActive })[state](unpack(cursor))
commit()
return { nextCursor or false, page }
