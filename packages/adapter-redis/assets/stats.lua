#!lua flags=no-writes
-- uses: leases
-- Returns the numbers of ready, delayed and active records, and for how long the next ready one has been due.

if total == 0 then return { 0, 0, 0 } end

local active, delayed = held, redis.call('ZCOUNT', DELAYED, string.format('(%d', now), '+inf')
local overdue = redis.call('ZRANGEBYSCORE', LEASES, '-inf', now)
for _, name in ipairs(overdue) do
  local _, count = cmsgpack.unpack_one(redis.call('HGET', DATA, 'held:' .. name))
  active = active - count
end
local ready = total - delayed - active
if ready == 0 then return { 0, delayed, active } end

local function overdueTicket()
  local lease = loadLease(overdue[1])
  for slot, ticket in contentsOf(lease) do
    if lease.masks[slot] ~= 0 then return ticket end
  end
end

local function dueTicket()
  local member = redis.call('ZRANGEBYSCORE', DELAYED, '-inf', now, 'LIMIT', '0', '1')[1]
  return member and string.sub(member, 13)
end

-- When all that is ready waits behind a group or a key, the first such entry that is found stands for it.
local function parkedTicket()
  local lastLine
  for _, member in ipairs(redis.call('ZRANGE', LINES, '0', MOST_ENTRIES)) do
    local line = string.match(member, '^[^ ]*')
    local ticket = string.sub(member, #line + 14)
    if line == lastLine and parse(ticket).due + 0 <= now then return ticket end
    lastLine = line
  end
end

local ticket = overdue[1] and overdueTicket() or redis.call('ZRANGE', READY, '0', '0')[1]
ticket = ticket or dueTicket() or parkedTicket()
return { ready, delayed, active, ticket and math.max(0, now - parse(ticket).due) }
