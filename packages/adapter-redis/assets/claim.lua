#!lua flags=allow-oom
-- uses: leases
-- Holds entries from the front of the queue under one new lease.
-- ARGV: the claim's id, max, maxBytes, the lease in milliseconds, and how many delayed entries to pass over, or '' to
-- take no delayed ones.
-- Returns the time, the next due time, and either the ARGV[5] with which to try again, or the lease's name, its
-- contents, their texts unless they are large, and 1 if nothing was left to claim.

if total == 0 then return { now } end

local max, passOver = ARGV[2] + 0, tonumber(ARGV[5])
local wanted, bytesLeft = max, math.max(1, math.min(ARGV[3] + 0, MOST_BYTES))
local contents, numbers, masks, taken, bytes = {}, {}, {}, 0, 0

local function hasRoom()
  return wanted > 0 and bytesLeft > 0 and taken < MOST_ENTRIES
end

local function take(ticket, origin, number, count, size)
  taken, wanted, bytes, bytesLeft = taken + 1, wanted - count, bytes + size, bytesLeft - size
  contents[2 * taken - 1], contents[2 * taken] = ticket, origin
  numbers[taken], masks[taken] = number, count == 1 and 1 or maskOfFirst(count)
end

-- Cuts a run after the records that fit. The rest is cut to this claim's size, so that the next need not cut it again.
local function split(ticket, score, fit)
  local run = parse(ticket)
  withdraw(run, 'ready')
  carve(run, score, maskOfFirst(fit), fit)
  carve(run, score, bit.bnot(maskOfFirst(fit)), max)
  erase(run)
end

local function takeReady()
  local count = 32
  while hasRoom() do
    local length = math.min(math.ceil(wanted / count), MOST_ENTRIES - taken)
    local page, before = read('ZRANGE', READY, '0', length - 1, 'WITHSCORES'), taken
    local tooLong
    for at = 1, #page, 2 do
      local records, size, number = string.match(page[at], '^%x* (%d+) (%d+) %S+ %S+ %d+ (%x+)', AFTER_ID)
      count = records + 0
      local fit = count == 1 and 1 or math.min(wanted, math.ceil(bytesLeft * count / size))
      if fit < count then
        tooLong = { page[at], page[at + 1], fit }
        break
      end
      take(page[at], page[at + 1], number, count, size)
      if not hasRoom() then break end
    end
    if taken > before then redis.call('ZREMRANGEBYRANK', READY, '0', taken - before - 1) end
    if tooLong then split(unpack(tooLong)) elseif #page < 2 * length then return end
  end
end

-- Returns how many to pass over next time, if there may be more.
local function takeDelayed()
  local length, firstOf = passOver == 0 and math.min(wanted + 32, MOST_ENTRIES) or MOST_ENTRIES, {}
  local members = read('ZRANGE', DELAYED, passOver, passOver + length - 1)
  for _, member in ipairs(members) do
    if not hasRoom() then break end
    local entry, origin = parse(string.sub(member, 13)), 'delayed'
    local line = entry.line
    if line ~= '' then firstOf[line] = firstOf[line] or frontOf(line, '1') end
    if not firstOf[line] or firstOf[line] == entry.ticket then
      withdraw(entry, 'delayed')
      if line ~= '' and entry.turn == '' then
        unindex(entry)
        entry.turn, origin = nextNumber(), 'unjoined'
        index(entry)
      end
      take(entry.ticket, origin, entry.number, 1, entry.size)
    end
  end
  return #members == length and tostring(passOver + length)
end

local allTakenBack = takeBackLapsed()
local nextDue = promoteDue()
local again = (not allTakenBack or nextDue and nextDue <= now) and ARGV[5]
local broughtNews = news
takeReady()
if passOver and not again and hasRoom() then again = takeDelayed() end
-- Other consumers need only hear of what this claim had no room for.
news = broughtNews and not hasRoom()

if taken == 0 then
  commit()
  return { now, nextDue or false, again or false }
end

-- The number tells two claims apart even if a call is replayed.
local lease = { name = nextNumber() .. ARGV[1], count = max - wanted, masks = masks }
local text = table.concat(contents, '\n')
-- Lua copies and hashes every string. Past this size, that costs more than a second round trip for the client.
local texts = bytes < 2 ^ 19 and read('HMGET', DATA, unpack(numbers))
held = held + lease.count
write('HSET', DATA, 'lease:' .. lease.name, text)
write('ZADD', LEASES, string.format('%d', now + ARGV[4]), lease.name)
saveLease(lease)
commit()
return { now, nextDue or false, false, lease.name, text, texts, hasRoom() and not again and 1 or 0 }
