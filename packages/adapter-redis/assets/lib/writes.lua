-- uses: state
-- Gathers a script's writes into variadic commands, which cost far less than one command each.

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
    local state = string.format(STATE, lastNumber, total, held)
    if state ~= storedState then write('HSET', DATA, 'state', state) end
  elseif storedState then
    unsent[DATA] = { 'UNLINK', DATA }
  end
  for key in pairs(unsent) do flush(key) end
  -- A user who may not publish still has a queue: its consumers poll.
  if news then redis.pcall('PUBLISH', DATA, '') end
end
