-- What every script on a queue begins with: the time, the queue's counters, and writes that are sent in batches.

local FORMAT = '1'
local DATA, READY, IDS = KEYS[1], KEYS[2], KEYS[3]

local time = redis.call('TIME')
local now = time[1] * 1000 + math.floor(time[2] / 1000)

-- `total` and `held` count records. An empty queue has no state, and starts counting again.
local lastNumber, total, held = 0, 0, 0
local storedState = redis.call('HGET', DATA, 'state')
if storedState then
  local format, a, b, c = string.match(storedState, '^(%d+) (%d+) (%d+) (%d+)$')
  if format ~= FORMAT then
    return redis.error_reply('FORMAT ' .. (string.match(storedState, '^%d+') or 'unknown'))
  end
  lastNumber, total, held = a + 0, b + 0, c + 0
end

-- Reserves `count` numbers in a row, and returns the first.
local function takeNumbers(count)
  lastNumber = lastNumber + count
  return lastNumber - count + 1
end

-- For each key, the one variadic command that has not been sent yet.
local unsent = {}

local function flush(key)
  local command = unsent[key]
  if command then
    unsent[key] = nil
    redis.call(unpack(command))
  end
end

local function write(name, key, first, second)
  local command = unsent[key]
  local length = command and #command
  -- `unpack` fails near 8,000 values.
  if command and command[1] == name and length < 4000 then
    command[length + 1], command[length + 2] = first, second
  else
    flush(key)
    unsent[key] = { name, key, first, second }
  end
end

local function read(name, key, ...)
  flush(key)
  return redis.call(name, key, ...)
end

-- Whether a claim may have a new answer.
local news = false

local function commit()
  if total > 0 then
    local state = string.format('%s %d %d %d', FORMAT, lastNumber, total, held)
    if state ~= storedState then write('HSET', DATA, 'state', state) end
  elseif storedState then
    unsent[DATA] = { 'UNLINK', DATA }
  end
  for key in pairs(unsent) do flush(key) end
  -- A user who may not publish still has a queue: its consumers poll.
  if news then redis.pcall('PUBLISH', DATA, '') end
end
