-- What every script on a queue begins with: the time, and the queue's counters.

local DATA, READY, IDS = KEYS[1], KEYS[2], KEYS[3]

local time = redis.call('TIME')
local now = time[1] * 1000 + math.floor(time[2] / 1000)

-- The format's version, the last number taken, and how many records there are and are held. An empty queue has no
-- state, and starts counting again.
local STATE = '1 %d %d %d'
local lastNumber, total, held = 0, 0, 0
local storedState = redis.call('HGET', DATA, 'state')
if storedState then
  local a, b, c = string.match(storedState, '^1 (%d+) (%d+) (%d+)$')
  if not a then return redis.error_reply('FORMAT ' .. (string.match(storedState, '^%d+') or 'unknown')) end
  lastNumber, total, held = a + 0, b + 0, c + 0
elseif ARGV[1] ~= 'purge' and redis.call('EXISTS', READY, IDS) > 0 then
  -- Their tickets would name the entries that are stored next.
  return redis.error_reply('ORPHANED tickets')
end

-- A ticket describes an entry, and stands for it in every sorted set. Its fields are separated by one space each:
--   id from count size priority due lapses number turn line
-- Numbers and turns have a fixed width, so that they sort as text.
local NUMBER = '%012x'

-- A ready entry's score is its place in the order of joining, less this for each point of priority.
local PLACES = 2 ^ 46
