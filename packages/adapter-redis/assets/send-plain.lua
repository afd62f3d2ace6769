#!lua
-- uses: state, token
-- Stores runs of records that are due now and have no group or key. This is send.lua with only what they need, since
-- a caller that awaits each send waits for every microsecond of it.
-- ARGV: the sequence, then for each run the first five fields of its ticket, its count, its priority and its text.

local TOKEN, sequence = KEYS[4], ARGV[1]
if recall(TOKEN, sequence) then return 0 end

local due = string.format(' %d 0 ', now)
for at = 2, #ARGV, 4 do
  local place, count = lastNumber + 1, ARGV[at + 1] + 0
  local number = string.format(NUMBER, place)
  local ticket = ARGV[at] .. due .. number .. '  '
  lastNumber, total = lastNumber + count, total + count
  redis.call('HSET', DATA, number, ARGV[at + 3], 'state', string.format(STATE, lastNumber, total, held))
  redis.call('ZADD', READY, string.format('%d', place - ARGV[at + 2] * PLACES), ticket)
  redis.call('ZADD', IDS, '0', ticket)
end

remember(TOKEN, sequence, '')
redis.pcall('PUBLISH', DATA, '')
return 0
