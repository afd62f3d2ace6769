-- uses: writes
-- An entry is a run of up to 32 plain records, or one record of any kind. Unless it is held, it is in READY, in
-- DELAYED, or parked behind another of its line. A line is the entries of one group or unique key, in order of turn.

local DELAYED, LEASES, LINES = KEYS[4], KEYS[5], KEYS[6]
-- Bound the entries and the bytes that one call works on, and so the time for which it holds the server.
local MOST_ENTRIES, MOST_BYTES = 1000, 8 * 2 ^ 20

-- Where a ticket's second field begins.
local AFTER_ID = 38

-- digits[n] is a whole number as text, exactly. Formatting is slow, and the entries of a call repeat their numbers.
local digits = setmetatable({}, {
  __index = function(known, number)
    known[number] = string.format('%d', number)
    return known[number]
  end,
})

local function nextNumber()
  return string.format(NUMBER, takeNumbers(1))
end

local function parse(ticket)
  local from, count, size, priority, due, lapses, number, turn, line =
    string.match(ticket, '^(%x*) (%d+) (%d+) (%S+) (%S+) (%d+) (%x+) (%x*) (.*)', AFTER_ID)
  return {
    ticket = ticket, id = string.sub(ticket, 1, AFTER_ID - 2), from = from, count = count + 0, size = size,
    priority = priority, due = due, lapses = lapses, number = number, turn = turn, line = line,
  }
end

-- Only the fields that `erase` needs, at half the cost.
local function parseKeys(ticket)
  local number, turn, line = string.match(ticket, '^%x* %d+ %d+ %S+ %S+ %d+ (%x+) (%x*) (.*)', AFTER_ID)
  return { ticket = ticket, number = number, turn = turn, line = line }
end

local function isKeyed(entry)
  return string.byte(entry.line) == string.byte('k')
end

local function lineMember(entry)
  return entry.line .. ' ' .. entry.turn .. entry.ticket
end

-- Equal times then sort by arrival.
local function delayedMember(entry)
  return entry.number .. entry.ticket
end

-- Whether a line has an entry, where this call knows. It saves asking again for each one that joins.
local occupied = {}

-- The tickets of the first '1' or '2' entries of a line.
local function frontOf(line, count)
  if occupied[line] == false then return nil end
  local members = read('ZRANGEBYLEX', LINES, '[' .. line .. ' ', '(' .. line .. '!', 'LIMIT', '0', count)
  local first, second = members[1], members[2]
  occupied[line] = first ~= nil
  return first and string.sub(first, #line + 14), second and string.sub(second, #line + 14)
end

-- A ticket never changes. To change an entry: unindex it, set its fields, and index it again.
local function index(entry)
  entry.ticket = entry.id .. ' ' .. entry.from .. ' ' .. digits[entry.count] .. ' ' .. digits[entry.size] .. ' ' ..
    digits[entry.priority] .. ' ' .. digits[entry.due] .. ' ' .. digits[entry.lapses] .. ' ' .. entry.number .. ' ' ..
    entry.turn .. ' ' .. entry.line
  write('ZADD', IDS, '0', entry.ticket)
  if entry.turn ~= '' then
    write('ZADD', LINES, '0', lineMember(entry))
    occupied[entry.line] = true
  end
end

local function unindex(entry)
  write('ZREM', IDS, entry.ticket)
  if entry.turn ~= '' then
    write('ZREM', LINES, lineMember(entry))
    occupied[entry.line] = nil
  end
end

local function erase(entry)
  unindex(entry)
  write('HDEL', DATA, entry.number)
end

-- Stores the text of a new entry. It is not indexed yet.
local function create(text, id, from, count, priority, due, turn, line)
  local number = nextNumber()
  write('HSET', DATA, number, text)
  return {
    ticket = false, id = id, from = from, count = count, size = #text, priority = priority,
    due = due, lapses = 0, number = number, turn = turn, line = line,
  }
end

-- Puts an entry at the back of those that can be claimed.
local function admit(ticket, priority, count)
  write('ZADD', READY, string.format('%d', takeNumbers(count) - priority * PLACES), ticket)
  news = true
end

local function delay(entry, time)
  write('ZADD', DELAYED, digits[time], delayedMember(entry))
  news = true
end

-- Admits an indexed entry that is due, unless another is ahead of it.
local function admitIfFirst(entry)
  if entry.line ~= '' and frontOf(entry.line, '1') ~= entry.ticket then return end
  admit(entry.ticket, entry.priority, entry.count)
end

-- Indexes an entry, and lets it wait where its time and its line say.
local function enqueue(entry)
  local isDue, hasCompany = entry.due + 0 <= now, occupied[entry.line]
  local joinsNow = isDue and entry.line ~= '' and entry.turn == ''
  if joinsNow then entry.turn = nextNumber() end
  index(entry)
  if not isDue then
    delay(entry, entry.due)
  elseif hasCompany == false then
    admit(entry.ticket, entry.priority, 1)
  elseif not (joinsNow and hasCompany) then
    admitIfFirst(entry)
  end
end

-- Admits the next entry of each of these lines, whose first entries have gone.
local function advance(lines)
  if #lines == 0 then return end
  local anyDelayed = read('EXISTS', DELAYED) == 1
  for _, line in ipairs(lines) do
    local ticket = frontOf(line, '1')
    if ticket and not (anyDelayed and redis.call('ZSCORE', DELAYED, delayedMember(parse(ticket)))) then
      admit(ticket, string.match(ticket, '^ 1 %d+ (%S+)', AFTER_ID), 1)
    end
  end
end

-- Says 'ready' or 'delayed', with the score there, or 'parked' or 'held'.
local function locate(entry)
  local score = entry.due + 0 <= now and read('ZSCORE', READY, entry.ticket)
  if score then return 'ready', score end
  score = read('ZSCORE', DELAYED, delayedMember(entry))
  if score then return 'delayed', score end
  return entry.turn ~= '' and frontOf(entry.line, '1') ~= entry.ticket and 'parked' or 'held'
end

-- Takes an entry from where `locate` found it. It stays indexed.
local function withdraw(entry, where)
  if where == 'ready' then write('ZREM', READY, entry.ticket) end
  if where == 'delayed' then write('ZREM', DELAYED, delayedMember(entry)) end
end

-- Lets in delayed entries that have fallen due. Returns the time of the next, which is past if there were too many.
local function promoteDue()
  local nextDue = read('ZRANGE', DELAYED, '0', '0', 'WITHSCORES')[2]
  if not nextDue or nextDue + 0 > now then return tonumber(nextDue) end
  local members = redis.call('ZRANGEBYSCORE', DELAYED, '-inf', now, 'LIMIT', '0', MOST_ENTRIES)
  redis.call('ZREMRANGEBYRANK', DELAYED, '0', #members - 1)
  for _, member in ipairs(members) do
    local entry = parse(string.sub(member, 13))
    if entry.line ~= '' and entry.turn == '' then
      unindex(entry)
      enqueue(entry)
    else
      admitIfFirst(entry)
    end
  end
  return tonumber(read('ZRANGE', DELAYED, '0', '0', 'WITHSCORES')[2])
end
